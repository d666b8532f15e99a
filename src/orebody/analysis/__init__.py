"""The Result of an analysis, the registry of analyses, and the door that data comes in by."""
