"""Revenue by country and month, from a CSV file with quoted fields."""

import csv

from mrjob.job import MRJob


class RevenueByMonth(MRJob):
    def mapper(self, _, line):
        row = next(csv.reader([line]))
        if row[0] == "invoice":
            return
        month = row[1][:7]
        yield (row[5], month), int(row[3]) * float(row[4])

    def reducer(self, key, amounts):
        total = 0
        for amount in amounts:
            total += amount
        yield key, total


if __name__ == "__main__":
    RevenueByMonth.run()
