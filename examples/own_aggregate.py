"""A statistic of your own, beside the built-in ones: the root mean square.

python examples/own_aggregate.py demo/air.csv
"""

import sys

import keyfold as kf


class RootMeanSquare(kf.Aggregate):
    def partial(self, values):
        return {"squares": (values.cast(float) ** 2).sum(), "count": values.count()}

    def merge(self, states):
        return {"squares": states["squares"].sum(), "count": states["count"].sum()}

    def finish(self, state):
        return (state["squares"] / state["count"]).sqrt().round(1)


air = kf.read(sys.argv[1])
air.summarize(by="location", rms=RootMeanSquare("pm25"), median=kf.median("pm25")).write("-")
