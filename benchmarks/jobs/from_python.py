"""from_python.py values|window OUTPUT: the patterns that have no command."""

import sys

import keyfold as kf

pattern, output = sys.argv[1:]
rows = kf.read(["a.csv", "b.csv"])
if pattern == "values":
    lists = rows.summarize(by="site", values=kf.values("value"))
    result = lists.with_columns(count=kf.col("values").list.len()).select("site", "count")
else:
    totals = rows.window(per="site", order_by="value", highest=kf.col("id").max())
    result = totals.select("id", "value", "highest")
result.write(output)
