"""A second thread for a long run of products with one matrix.

Such a product is bound by the cache, and two cores have twice as much. It lasts microseconds, too
short to wake a thread, so the two signal through a `desk`: [asked, ..., answered, ..., x, rows],
where the first two are a product's number. The caller works out any rows that come late, by the
same sums, so timing cannot change a result.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from rcx._runtime import threads
from rcx._runtime.compiler import call, in_place, part
from rcx._runtime.products import PRODUCT, THREADED, multiply

_ANSWERED, _MULTIPLY, _X = 16, 32, 48  # on cache lines of their own; the second is an address
_CLOSED = -1.0
_LEAST_ENTRIES, _LEAST_STEPS = 2**17, 200  # that repay the signals, and starting a thread


@intrinsic
def _read(typing: Any, flag: Any) -> Any:
    """flag[0], after which all that was written before `_post` can be seen."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = context.make_array(flag)(context, builder, values[0]).data
        return builder.load_atomic(place, "acquire", 8)

    return types.float64(flag), generate


@intrinsic
def _post(typing: Any, flag: Any, number: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = context.make_array(flag)(context, builder, values[0]).data
        builder.store_atomic(values[1], place, "release", 8)

    return types.none(flag, types.float64), generate


@part(PRODUCT)
def multiply_at(desk: np.ndarray, matrix: Any, x: np.ndarray, out: np.ndarray, t: int) -> None:
    """out = matrix x, as product number `t`. The desk has room for the last rows."""
    asked, given, code = desk[_X:], desk[_X + len(x) :], int(desk[_MULTIPLY])
    own, rest = len(out) - len(given), out[len(out) - len(given) :]
    for i in range(len(x)):
        asked[i] = x[i]
    _post(desk, t + 1)
    call(code, (desk, matrix[:own], x, out[:own], t))
    for _ in range(matrix.size // 32):  # about a fifth of the product's time
        if _read(desk[_ANSWERED:]) == t + 1:
            for i in range(len(given)):
                rest[i] = given[i]
            return
    call(code, (desk, matrix[own:], x, rest, t))


@in_place
def _serve(desk: np.ndarray, rows: np.ndarray, code: int) -> None:
    x, given, answered = desk[_X:][: rows.shape[1]], desk[_X + rows.shape[1] :], 0.0
    while answered != _CLOSED:
        asked = _read(desk)
        if asked != answered:
            call(code, (desk, rows, x, given, int(asked)))
            _post(desk[_ANSWERED:], asked)
            answered = asked


def repays(matrix: np.ndarray, steps: int) -> bool:
    return (
        steps >= _LEAST_STEPS and _LEAST_ENTRIES <= matrix.size < THREADED and threads.count() > 1
    )


@contextmanager
def serving(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """A desk at which a thread works out the last rows of each product with `matrix`."""
    rows = matrix[round(0.53 * len(matrix) / 4) * 4 :]  # it starts later; rows go in fours
    desk = np.zeros(_X + matrix.shape[1] + len(rows))
    desk[_MULTIPLY] = multiply()
    with ThreadPoolExecutor(1) as pool:
        try:
            served = pool.submit(_serve, desk, rows, multiply())
            yield desk
        finally:
            desk[0] = _CLOSED
        served.result()
