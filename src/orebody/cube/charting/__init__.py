"""From a question to a chart: which type suits it, and its cells or rows as marks."""
