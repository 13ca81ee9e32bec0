"""CSV, JSON Lines, Parquet, Arrow and text: their splits, readers and writers."""
