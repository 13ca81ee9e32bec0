"""Item-to-item recommendations: for each product, the two that are most often bought with it.

keyfold run examples/recommend.py demo/orders.csv
"""

from itertools import permutations

import keyfold as kf


def by_order(row):
    yield row["order_id"], row["product"]


def bought_together(order, products):
    yield from permutations(sorted(set(products)), 2)


def pipeline(orders):
    pairs = orders.map_reduce(by_order, bought_together).with_columns(product="key", also="value")
    counts = pairs.summarize(by=["product", "also"], orders=kf.count())
    return counts.top(2, by="orders", per="product")
