"""with_duckdb.py SQL OUTPUT"""

import sys

import duckdb

sql, output = sys.argv[1:]
duckdb.sql(sql).write_csv(output)
