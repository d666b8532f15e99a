"""The report: a scan of a cube or a file, told as conclusions with their evidence."""
