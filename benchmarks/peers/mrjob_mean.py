from mrjob.job import MRJob


class Mean(MRJob):
    def mapper(self, _, line):
        fields = line.split(",")
        if fields[0] != "time":
            yield fields[1], (float(fields[3]), 1)

    def combiner(self, location, parts):
        total = count = 0
        for part_total, part_count in parts:
            total += part_total
            count += part_count
        yield location, (total, count)

    def reducer(self, location, parts):
        for _, (total, count) in self.combiner(location, parts):
            yield location, total / count


if __name__ == "__main__":
    Mean.run()
