"""Finding groups of like rows, and describing them."""
