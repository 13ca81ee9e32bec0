"""One round of k-means."""

import math

from mrjob.job import MRJob


def distance(a, b):
    return math.sqrt(sum((x - y) ** 2 for x, y in zip(a, b)))


class KMeans(MRJob):
    def configure_args(self):
        super().configure_args()
        self.add_file_arg("--centroids")

    def mapper_init(self):
        with open(self.options.centroids) as f:
            self.centroids = [[float(x) for x in line.split(",")] for line in f]

    def mapper(self, _, line):
        point = [float(x) for x in line.split(",")]
        best, best_distance = -1, float("inf")
        for i, centroid in enumerate(self.centroids):
            d = distance(point, centroid)
            if d < best_distance:
                best, best_distance = i, d
        yield best, (point, 1)

    def add_points(self, values):
        sums, n = [0.0, 0.0, 0.0], 0
        for point, count in values:
            for i in range(len(point)):
                sums[i] += point[i]
            n += count
        return sums, n

    def combiner(self, cluster, values):
        yield cluster, self.add_points(values)

    def reducer(self, cluster, values):
        sums, n = self.add_points(values)
        yield cluster, [s / n for s in sums]


if __name__ == "__main__":
    KMeans.run()
