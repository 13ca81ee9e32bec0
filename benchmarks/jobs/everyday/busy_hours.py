"""Requests by weekday and hour."""

import re
from datetime import datetime

from mrjob.job import MRJob

LOG_LINE = re.compile(r'(\S+) \S+ \S+ \[(\S+) [^\]]+\] "(\w+) (\S+) [^"]*" (\d{3}) (\S+)')


class BusyHours(MRJob):
    def mapper(self, _, line):
        m = LOG_LINE.match(line)
        if not m:
            self.increment_counter("log", "malformed", 1)
            return
        when = datetime.strptime(m.group(2), "%d/%b/%Y:%H:%M:%S")
        yield "{} {:02d}h".format(when.strftime("%A"), when.hour), 1

    def combiner(self, hour, counts):
        yield hour, sum(counts)

    def reducer(self, hour, counts):
        yield hour, sum(counts)


if __name__ == "__main__":
    BusyHours.run()
