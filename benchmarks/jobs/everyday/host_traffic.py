"""Requests, bytes and errors of each host, with dicts as values."""

from mrjob.job import MRJob


class HostTraffic(MRJob):
    def mapper(self, _, line):
        parts = line.split(" ")
        if len(parts) < 10:
            return
        size = 0 if parts[9] == "-" else int(parts[9])
        yield parts[0], {"hits": 1, "bytes": size, "errors": 1 if int(parts[8]) >= 400 else 0}

    def reducer(self, host, records):
        result = {"hits": 0, "bytes": 0, "errors": 0}
        for record in records:
            result["hits"] += record["hits"]
            result["bytes"] += record["bytes"]
            result["errors"] += record["errors"]
        result["error_rate"] = result["errors"] / result["hits"]
        yield host, result


if __name__ == "__main__":
    HostTraffic.run()
