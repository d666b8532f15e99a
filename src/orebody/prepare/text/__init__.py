"""Text as words and terms."""
