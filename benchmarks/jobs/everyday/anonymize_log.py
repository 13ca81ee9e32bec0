"""A log as JSON, with hashes for hosts. No compiler knows these libraries."""

import hashlib
from urllib.parse import parse_qs, urlparse

from mrjob.job import MRJob
from mrjob.protocol import JSONValueProtocol


class AnonymizeLog(MRJob):
    OUTPUT_PROTOCOL = JSONValueProtocol

    def mapper(self, _, line):
        parts = line.split()
        if len(parts) >= 10:
            url = urlparse(parts[6])
            visitor = hashlib.sha256(parts[0].encode()).hexdigest()[:16]
            yield (
                None,
                {
                    "visitor": visitor,
                    "path": url.path,
                    "query": parse_qs(url.query),
                    "status": int(parts[8]),
                },
            )


if __name__ == "__main__":
    AnonymizeLog.run()
