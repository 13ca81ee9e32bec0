"""What was spent in each city."""

import json


def mapper(line):
    event = json.loads(line)
    if event["event"] == "purchase":
        yield event["user"]["city"], event["cents"]


def reducer(city, amounts):
    yield city, sum(amounts)
