"""One module a file format. Each yields batches of cells; none decides what they mean."""
