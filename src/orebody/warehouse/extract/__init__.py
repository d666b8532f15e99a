"""From a source to typed, cleaned rows on disk: what changed, reading it, and its recipe."""
