"""Which samples train, validate and test."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import Field, StrictInt

from rcx.component import Settings
from rcx.data.base import Recording, Sequences, Series
from rcx.errors import ConfigError
from rcx.streams import stream

Share = Annotated[StrictInt, Field(ge=0)] | Annotated[float, Field(ge=0, le=1, strict=True)]
D = TypeVar("D", Series, Sequences)
_TRAIN = 0.8


class Split(Settings):
    """A float is a fraction, rounded down; an integer is a count."""

    train: Share | None = Field(
        None,
        description="Training samples: by default 0.8, or all that `test` or a test set leaves.",
    )
    validation: Share = Field(0.2, description="The part of `train` that serves choices.")
    test: Share | None = Field(None, description="Test samples: by default the rest.")

    def divide(self, data: D, seed: int) -> tuple[D, D]:
        """The training and the test data."""
        if isinstance(data, Series):
            return self._divide_series(data)
        if data.test is not None:
            return _first(data, self.train, "train"), _first(data.test, self.test, "test")
        _check(len(data), train=self.train, test=self.test)
        train, test = self._sizes(len(data))
        counted = isinstance(self.train, int)
        order = np.arange(len(data)) if counted else _stratified(data.labels, seed)
        return data.take(np.sort(order[:train])), data.take(np.sort(order[train : train + test]))

    def hold_out(self, train: D, seed: int) -> tuple[D, D]:
        """The training data without the validation data, and the validation data."""
        parts: tuple[D, D]
        if isinstance(train, Series):
            parts = self._cut(train, type(self)(test=self.validation))
            sizes = [part.steps for part in parts]
        else:
            order = _stratified(train.labels, seed)
            kept = len(train) - _count(self.validation, len(train), "validation")
            parts = train.take(np.sort(order[:kept])), train.take(np.sort(order[kept:]))
            sizes = [len(part) for part in parts]
        if not all(sizes):
            raise ConfigError(
                f"split.validation is {self.validation}, which divides the training samples into "
                f"{sizes[0]} to fit and {sizes[1]} to validate: both need some"
            )
        return parts

    def rotations(self, train: Series, folds: int) -> list[Series]:
        """The data with each of its parts but the last moved to the end, where it is held out."""
        dated = train.recordings[0].moments.dtype.kind == "M"
        if dated and _share_time(train):  # the calendar decides what is held out
            return []
        cuts = (self._cut(train, Split(train=part / folds)) for part in range(1, folds))
        return [replace(train, recordings=[*b.recordings, *a.recordings]) for a, b in cuts]

    def rejoined(self, data: Series) -> Series:
        """Every row, with a test set that follows on joined to the training data."""
        if not data.test:
            return data
        recordings = list(data.recordings)
        for later in self.replace(train=None, test=None).divide(data, 0)[1].recordings:
            ends = [r.id == later.id and r.start + len(r) == later.start for r in recordings]
            if any(ends):
                recordings[ends.index(True)] = recordings[ends.index(True)].join(later)
            else:
                recordings.append(later)
        return replace(data, recordings=recordings, test=())

    def _sizes(self, total: int) -> tuple[int, int]:
        test = None if self.test is None else min(total, _count(self.test, total))
        if self.train is None and test is not None:
            return total - test, test
        train = min(total, _count(_TRAIN if self.train is None else self.train, total))
        return train, total - train if test is None else min(test, total - train)

    def _divide_series(self, data: Series) -> tuple[Series, Series]:
        whole, own = replace(data, test=()), replace(data, recordings=data.test, test=())
        if data.test:
            _check(_length(whole), train=self.train)
            _check(_length(own), test=self.test)
            train = _cut(whole, Split(train=1.0 if self.train is None else self.train)._sizes)[0]
            test = _cut(own, Split(train=1.0 if self.test is None else self.test)._sizes)[0]
            return train, replace(test, recordings=_joined(train, test.recordings))
        _check(_length(whole), train=self.train, test=self.test)
        return self._cut(whole, self)

    def _cut(self, data: Series, shares: "Split") -> tuple[Series, Series]:
        return _cut(data, shares._sizes)


class RecordingSplit(Split):
    """Fractions of three or more ids that each have their own clock keep every id whole."""

    def _cut(self, data: Series, shares: Split) -> tuple[Series, Series]:
        firsts = {recording.id: recording.times for recording in reversed(data.recordings)}
        ids = list(dict.fromkeys(recording.id for recording in data.recordings))
        own = all(t is None or (t.dtype.kind != "M" and abs(t[0]) <= 1) for t in firsts.values())
        if len(ids) < 3 or not own or int in (type(shares.train), type(shares.test)):
            return super()._cut(data, shares)
        first, second = shares._sizes(len(ids))
        if shares.test and not second:  # a small share of a few ids is still one
            first, second = min(first, len(ids) - 1), 1
        parts = set(ids[:first]), set(ids[first : first + second])
        kept, held = ([r for r in data.recordings if r.id in part] for part in parts)
        return replace(data, recordings=kept), replace(data, recordings=held)


def _count(share: float, total: int, key: str | None = None) -> int:
    if isinstance(share, float):
        return int(share * total + 1e-9)  # 0.29 * 100 is 28.999...
    if key and share > total:
        raise ConfigError(f"split.{key} is {share}, but there are only {total} samples: lower it")
    return share


def _length(data: Series) -> int:
    return max(length for _, _, length in _timelines(data))


def _check(total: int, **shares: float | None) -> None:
    asked = {key: share for key, share in shares.items() if share is not None}
    if sum(_count(share, total, key) for key, share in asked.items()) > total:
        raise ConfigError(
            f"split.train and split.test ask for more than the {total} samples there are"
        )


def _first(data: Sequences, share: float | None, key: str) -> Sequences:
    return data.take(slice(None if share is None else _count(share, len(data), key)))


def _stratified(labels: np.ndarray, seed: int) -> np.ndarray:
    """A seeded order whose every beginning holds the classes in their proportions."""
    rng, place = stream(seed, "split"), np.empty(len(labels))
    for label in np.unique(labels):
        members = rng.permutation(np.flatnonzero(labels == label))
        place[members] = (np.arange(len(members)) + 0.5) / len(members)
    return np.argsort(place, kind="stable")


def _share_time(data: Series) -> bool:
    """Whether several series have times, so that one's future can tell of another's."""
    timed = bool(data.recordings) and data.recordings[0].times is not None
    return timed and len({recording.id for recording in data.recordings}) > 1


def _timelines(data: Series) -> Iterator[tuple[list[Recording], list[Any], int]]:
    """Recordings that are cut together, their rows' places among all their times, and how many
    times there are: those of one id, or of all ids if they have times."""
    if _share_time(data):
        dates: list[Any] = [recording.times for recording in data.recordings]
        times = np.unique(np.concatenate(dates))
        yield list(data.recordings), [np.searchsorted(times, own) for own in dates], len(times)
        return
    groups: dict[str, list[Recording]] = {}
    for recording in data.recordings:
        groups.setdefault(recording.id, []).append(recording)
    for group in groups.values():
        ends = list(accumulate(map(len, group), initial=0))
        yield group, [range(*span) for span in pairwise(ends)], ends[-1]


def _cut(data: Series, sizes: Callable[[int], tuple[int, int]]) -> tuple[Series, Series]:
    """The first and the next so many times of each timeline."""
    parts: tuple[list[Recording], list[Recording]] = [], []
    for group, places, length in _timelines(data):
        first, second = sizes(length)
        for recording, own in zip(group, places, strict=True):
            middle, end = bisect_left(own, first), bisect_left(own, first + second)
            for part, start, stop in zip(parts, (0, middle), (middle, end), strict=True):
                if stop > start:
                    part.append(recording.cut(start, stop))
    return replace(data, recordings=parts[0]), replace(data, recordings=parts[1])


def _joined(train: Series, test: Sequence[Recording]) -> list[Recording]:
    """The test recordings, numbered on from the training ones where their dates follow on."""
    ends = {recording.id: recording for recording in train.recordings}
    shifts: dict[str, int] = {}
    for recording in test:
        end = ends.get(recording.id)
        if recording.id in shifts or end is None or train.clock is None:
            continue
        assert end.times is not None and recording.times is not None
        follows = train.clock.following(end.times[-1], 1)[0] == recording.times[0]
        shifts[recording.id] = end.start + len(end) - recording.start if follows else 0
    return [replace(r, start=r.start + shifts.get(r.id, 0)) for r in test]
