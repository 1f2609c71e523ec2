"""The untouched classifier: a reservoir of many time scales, beside a bank of delay lines.

Its settings follow from the data's shape alone. Choosing among several on a few hundred sequences
gains less than giving the readout all kinds of features at once.
"""

import numpy as np

from rcx.data.base import Sequences
from rcx.models.delay_lines import KINDS, reservoir_share
from rcx.search.tuning.search import Keys, Search

POOL, UNITS = ["mean", "max", "positive"], 500
# A readout has at most so many features, and with many sequences about so many values in all.
FEATURES, FEWEST_FEATURES, VALUES = 20_000, 4000, 30_000_000


def choose(search: Search) -> Keys:
    train = search.train
    assert isinstance(train, Sequences)
    _, views, _, channels = train.values.shape
    features = np.clip(VALUES / len(train), FEWEST_FEATURES, FEATURES)
    readings = views * 4 * len(POOL) * getattr(search.config.task, "segments", 1)
    # A unit's features take longer to find than a line's, so it gets fewer for its share.
    share = reservoir_share(views * channels) / 3
    units = int(np.clip(share * features / readings, 50, UNITS))
    keys: Keys = {
        "task.pool": POOL,
        "task.bidirectional": True,
        "task.changes": True,
        "task.precision": "float32",
        "task.balance": True,
        "reservoir.units": units,
        # Past 1, only a bounded activation keeps the states finite.
        "reservoir.spectral_radius": 1.2 if search.is_free("reservoir.activation") else 1.0,
        "reservoir.input_scaling": round(1.5 / channels**0.5, 3),
        "reservoir.leak_rate": 1.0 if channels == 1 else 0.5,
    }
    if getattr(search.config.task, "pool", None) != "vote":
        keys["task.delay_lines"] = max(20, int((1 - share) * features / sum(KINDS)))
    if search.is_free("reservoir.leak_rate"):  # the slowest unit spans a quarter of a sequence
        slowest = min(0.5, 4 / np.median(train.lengths))
        keys["reservoir.slowest_leak_rate"] = float(f"{slowest:.2g}")
    return keys
