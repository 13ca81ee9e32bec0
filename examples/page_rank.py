"""PageRank, in rounds until no rank moves. A row of the input has a `page` and its link's `target`.

python examples/page_rank.py demo/links.csv
"""

import sys

import keyfold as kf

DAMPING = 0.85


def page_rank(links, tolerance=1e-5):
    links = links.join(links.summarize(by="page", out=kf.count()), on="page").cache()
    targets = links.with_columns(page="target").select("page")
    ranks = links.select("page").union(targets).distinct().with_columns(rank="1.0").cache()
    while True:
        shares = links.join(ranks, on="page").with_columns(share="rank / out")
        received = shares.summarize(by="target", got=kf.sum("share"))
        ranks = ranks.join(received, on={"page": "target"}, how="left")
        ranks = ranks.with_columns(
            old="rank",
            rank=1 - DAMPING + DAMPING * kf.col("got").fill_null(0),
            change="abs(rank - old)",
        )
        ranks = ranks.select("page", "rank", "change").cache()
        if ranks.summarize(most=kf.max("change")).collect().item() < tolerance:
            return ranks.select("page", "rank")


if __name__ == "__main__":
    ranks = page_rank(kf.read(sys.argv[1])).sort("rank", descending=True)
    ranks.with_columns(rank="round(rank, 3)").write("-", limit=3)
