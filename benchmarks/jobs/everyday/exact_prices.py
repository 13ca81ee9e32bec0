"""Each product's median price as a Decimal, which travels as a pickle. It can't compile."""

import statistics
from decimal import Decimal

from mrjob.job import MRJob
from mrjob.protocol import PickleProtocol


class ExactPrices(MRJob):
    INTERNAL_PROTOCOL = PickleProtocol

    def mapper(self, _, line):
        if not line.startswith("invoice"):
            head, quantity, price, country = line.rsplit(",", 3)
            yield head.split(",", 2)[2].strip('"'), Decimal(price)

    def reducer(self, product, prices):
        yield product, str(statistics.median(prices))


if __name__ == "__main__":
    ExactPrices.run()
