"""The bound on a fit: its Gram product alone, in large blocks, on every core."""

import numpy as np
from scipy.linalg.blas import dsyrk


def fit(case):
    block = np.asfortranarray(np.random.default_rng(0).random((4000, case.units)))

    def work():
        for _ in range(case.steps // len(block)):
            dsyrk(1.0, block, trans=1)

    return work
