"""k-means: in each round, every centre moves to the mean of the points that are nearest to it.

python examples/k_means.py demo/air.csv pm25 aqi
"""

import math
import sys

import keyfold as kf


def k_means(points, k):
    points = points.cache()
    centres = points.distinct().limit(k).collect().rows()

    def nearest(row):
        point = list(row.values())
        yield min(range(k), key=lambda n: math.dist(point, centres[n])), point

    def mean(centre, own):
        yield centre, tuple(sum(axis) / len(axis) for axis in zip(*own, strict=True))

    while True:
        moved = dict(points.map_reduce(nearest, mean))
        if all(centres[n] == centre for n, centre in moved.items()):
            return centres
        centres = [moved.get(n, centre) for n, centre in enumerate(centres)]


if __name__ == "__main__":
    name, *columns = sys.argv[1:]
    for centre in sorted(k_means(kf.read(name).select(*columns).drop_missing(), k=3)):
        print(*(f"{x:.1f}" for x in centre))
