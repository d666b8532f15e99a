"""From tables to a project file: which are facts, how they link, and what to measure."""
