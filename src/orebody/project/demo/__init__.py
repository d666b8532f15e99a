"""The sample retail chain."""
