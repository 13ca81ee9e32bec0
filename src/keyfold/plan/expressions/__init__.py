"""SQL and Polars expressions, bound to a table's columns and evaluated row by row.

SQL text (`sql`) or a Polars expression (`serialised`) becomes a `tree`. `binding` chooses a view
for each column in it. Once their types are known, `evaluator` turns it into Polars expressions of a
modest size, with `guards` where Polars would answer wrongly.
"""
