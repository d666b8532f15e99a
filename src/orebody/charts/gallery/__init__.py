"""The chart types that a user can ask for. Each draws a `Plot`."""
