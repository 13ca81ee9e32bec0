"""A reduce-side join of customers and orders, which are told apart by their fields."""

from mrjob.job import MRJob


class OrderJoin(MRJob):
    def mapper(self, _, line):
        f = line.split("|")
        if len(f) == 3:
            yield f[0], ("customer", f[1], f[2])
        else:
            yield f[1], ("order", f[0], float(f[3]))

    def reducer(self, customer_id, rows):
        customer = None
        orders = []
        for row in rows:
            if row[0] == "customer":
                customer = row
            else:
                orders.append(row)
        if customer:
            for order in orders:
                yield order[1], [customer[1], customer[2], order[2]]


if __name__ == "__main__":
    OrderJoin.run()
