"""Reminders for the users who have ordered nothing since a date: an anti join.

python examples/remind_inactive.py demo/users.csv demo/orders.csv 2025-01-20
"""

import sys
from datetime import date

import keyfold as kf

users, orders = map(kf.read, sys.argv[1:3])
since = date.fromisoformat(sys.argv[3])
inactive = users.join(orders.filter(kf.col("date") >= since), on="user_id", how="anti")
for email in sorted(user["email"] for user in inactive):
    print(f"To {email}: we haven't seen you since {since:%d %B}.")
