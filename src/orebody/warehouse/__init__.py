"""Loading sources into Parquet, and publishing them as snapshots through a SQLite catalog."""
