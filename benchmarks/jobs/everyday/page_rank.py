"""Two rounds of PageRank. A line has a page, and its rank and links."""

from mrjob.job import MRJob
from mrjob.protocol import JSONProtocol
from mrjob.step import MRStep

DAMPING = 0.85


class PageRank(MRJob):
    INPUT_PROTOCOL = JSONProtocol

    def spread(self, page, node):
        yield page, ("links", node["links"])
        for target in node["links"]:
            yield target, ("share", node["rank"] / len(node["links"]))

    def gather(self, page, messages):
        links = []
        received = 0.0
        for kind, content in messages:
            if kind == "links":
                links = content
            else:
                received += content
        yield page, {"rank": 1 - DAMPING + DAMPING * received, "links": links}

    def steps(self):
        return [MRStep(mapper=self.spread, reducer=self.gather)] * 2


if __name__ == "__main__":
    PageRank.run()
