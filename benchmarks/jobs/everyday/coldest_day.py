"""Each station's lowest temperature, and its day."""

from mrjob.job import MRJob


class ColdestDay(MRJob):
    def to_fahrenheit(self, tenths):
        celsius = float(tenths) / 10.0
        return celsius * 9 / 5 + 32

    def mapper(self, _, line):
        parts = line.split(",")
        if parts[2] == "TMIN" and parts[3] != "-9999":
            yield parts[0], (self.to_fahrenheit(parts[3]), parts[1])

    def reducer(self, station, readings):
        lowest = 1000
        lowest_day = ""
        for degrees, day in readings:
            if degrees < lowest or (degrees == lowest and day < lowest_day):
                lowest = degrees
                lowest_day = day
        yield station, "%.1f F on %s" % (lowest, lowest_day)


if __name__ == "__main__":
    ColdestDay.run()
