"""Choosing a model of a series."""

from rcx.tune.search import Keys, Search


def choose(search: Search) -> Keys:
    rows = sum(map(len, search.train.recordings))
    return {"reservoir.units": min(300, max(30, rows // 4))}
