"""Chart builders, their one theme, and their export."""
