"""Finding the rows that do not belong, and saying why."""
