"""Baskets that are probably alike: MinHash signatures, cut into bands."""

from mrjob.job import MRJob

PRIME = 1000003
HASHES = [(7919 * i + 13, 104729 * i + 7) for i in range(1, 13)]
ROWS = 4


class MinHash(MRJob):
    def mapper(self, _, line):
        basket, items = line.split(":")
        items = set(int(item) for item in items.split())
        signature = [min((a * x + b) % PRIME for x in items) for a, b in HASHES]
        for band in range(len(HASHES) // ROWS):
            yield (band, signature[band * ROWS : (band + 1) * ROWS]), basket

    def reducer(self, bucket, baskets):
        baskets = sorted(baskets)
        if len(baskets) > 1:
            yield bucket[0], baskets


if __name__ == "__main__":
    MinHash.run()
