"""Who stays, by when they began."""
