"""Purchases by demographic group: a join, then a summary.

python examples/purchases_by_age.py demo/orders.csv demo/users.csv
"""

import sys

import keyfold as kf

orders, users = map(kf.read, sys.argv[1:])
purchases = orders.join(users, on="user_id")
purchases.summarize(by="age_group", buyers=kf.distinct("user_id"), spent=kf.sum("price")).write("-")
