"""A readout for each window of a field, or one for all."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from rcx.learning.weights import NO_QUERIES, Weights


class WindowWeights(Weights):
    """A row of features holds each window's in turn, and window w gives the outputs `owns[w]`."""

    def __init__(self, parts: Sequence[Weights], owns: np.ndarray) -> None:
        self.parts, self.owns = parts, owns
        self.outputs = int(owns.max()) + 1

    @property
    def tally(self) -> np.ndarray:  # type: ignore[override]
        return np.append(self.parts[0].tally[0], self._placed([p.tally[1:] for p in self.parts]))

    @property
    def mean(self) -> np.ndarray:
        """(a window's features, outputs): each column is for its own window's features."""
        return self._placed([part.mean for part in self.parts])

    @property
    def noise(self) -> np.ndarray:
        return self._placed([part.noise for part in self.parts])

    @property
    def ridge(self) -> float | None:
        return getattr(self.parts[0], "ridge", None)

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._each(lambda part, rows: part.predict(rows), features)

    def spread(self, features: np.ndarray) -> np.ndarray:
        return self._each(lambda part, rows: part.spread(rows), features)

    def update(
        self, rows: np.ndarray, targets: np.ndarray, queries: np.ndarray = NO_QUERIES
    ) -> tuple[np.ndarray, np.ndarray]:
        if len(self.parts) == len(self.owns):
            asked = self._split(queries) if len(queries) else [NO_QUERIES] * len(self.parts)
            wanted = (np.ascontiguousarray(targets[:, own]) for own in self.owns)
            each = zip(self.parts, self._split(rows), wanted, asked, strict=True)
            values, spreads = zip(*(part.update(*own) for part, *own in each), strict=True)
            return self._placed(values), self._placed(spreads)
        # Every window predicts before any learns, or one would see its neighbour's target.
        answers = np.empty((2, *targets.shape))
        for t, query in enumerate((queries if len(queries) else rows)[:, None]):
            answers[:, t : t + 1] = self.predict(query), self.spread(query)
            self.parts[0].update(rows[t].reshape(len(self.owns), -1), targets[t, self.owns])
        return answers[0], answers[1]

    def fork(self) -> Self:
        return type(self)([part.fork() for part in self.parts], self.owns)

    def pack(self) -> dict[str, Any]:
        return {"parts": [part.pack() for part in self.parts], "owns": self.owns}

    def _split(self, features: np.ndarray) -> np.ndarray:
        """(windows, steps, a window's features)."""
        return np.stack(np.split(features, len(self.owns), axis=1))

    def _each(self, act: Callable[[Weights, np.ndarray], Any], features: np.ndarray) -> np.ndarray:
        if len(self.parts) == len(self.owns):
            return self._placed([*map(act, self.parts, self._split(features))])
        answers = act(self.parts[0], features.reshape(len(features) * len(self.owns), -1))
        return self._placed(answers.reshape(len(features), *self.owns.shape).swapaxes(0, 1))

    def _placed(self, parts: Any) -> np.ndarray:
        """(..., outputs), from the (..., its outputs) of each window, or of one for all."""
        whole = np.empty((*parts[0].shape[:-1], self.outputs))
        whole[..., self.owns] = np.moveaxis(np.asarray(parts), 0, -2)
        return whole
