"""The mean stars of each tag, from reviews in JSON."""

from mrjob.job import MRJob
from mrjob.protocol import JSONValueProtocol


class TagStars(MRJob):
    INPUT_PROTOCOL = JSONValueProtocol

    def mapper(self, _, review):
        if review["votes"]["useful"] > 0:
            for tag in review.get("tags", []):
                yield tag, (review["stars"], 1)

    def combiner(self, tag, pairs):
        stars, n = 0, 0
        for s, c in pairs:
            stars += s
            n += c
        yield tag, (stars, n)

    def reducer(self, tag, pairs):
        pairs = list(pairs)
        yield tag, sum(p[0] for p in pairs) / sum(p[1] for p in pairs)


if __name__ == "__main__":
    TagStars.run()
