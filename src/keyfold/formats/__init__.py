"""CSV, JSON Lines, Parquet and text: their splits, readers and writers."""
