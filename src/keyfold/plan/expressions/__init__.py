"""SQL and Polars expressions, bound to a table's columns and evaluated row by row."""
