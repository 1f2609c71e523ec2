"""What a data source is, and the two shapes of data: series and labelled sequences."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from rcx._runtime.cache import digest
from rcx.component import Component
from rcx.readers.clock import Clock


@dataclass(frozen=True)
class Recording:
    """One unbroken, evenly spaced series. Every value is finite."""

    targets: np.ndarray  # (steps, targets)
    inputs: np.ndarray  # (steps, inputs): a forecast knows only their past
    known: np.ndarray  # (steps + steps ahead, known inputs): may go on past the targets
    filled: np.ndarray | None = None  # (steps, targets): true where a gap was filled
    times: np.ndarray | None = None  # (steps,): datetime64 or numbers
    id: str = ""  # shared by the pieces of a series that was cut at its gaps
    start: int = 0  # the first row's sample index within its id, gaps counted

    @classmethod
    def of(cls, targets: np.ndarray, inputs: np.ndarray | None = None) -> "Recording":
        """An undated recording with no gaps."""
        nothing = np.empty((len(targets), 0))
        return cls(targets, nothing if inputs is None else inputs, nothing)

    def __len__(self) -> int:
        return len(self.targets)

    def cut(self, start: int, stop: int) -> "Recording":
        """Rows `start` to `stop`. Known inputs keep their future."""
        return replace(
            self,
            targets=self.targets[start:stop],
            inputs=self.inputs[start:stop],
            known=self.known[start:],
            filled=None if self.filled is None else self.filled[start:stop],
            times=None if self.times is None else self.times[start:stop],
            start=self.start + start,
        )

    def join(self, later: "Recording") -> "Recording":
        """This recording, continued by one that starts at its end."""
        parts = self, later
        timed = [part.times for part in parts if part.times is not None]
        return replace(
            self,
            targets=np.concatenate([part.targets for part in parts]),
            inputs=np.concatenate([part.inputs for part in parts]),
            known=np.concatenate([self.known[: len(self)], later.known]),
            filled=np.concatenate([np.isnan(part.truth) for part in parts]),
            times=np.concatenate(timed) if len(timed) == 2 else None,
        )

    def tail(self, rows: int) -> "Recording":
        """A copy of the last rows, without the future, which keeps no more of this alive."""
        span = slice(max(0, len(self) - rows), len(self))
        parts: Any = self.targets, self.inputs, self.known, self.filled, self.times
        copies: Any = (None if part is None else part[span].copy() for part in parts)
        return Recording(*copies, id=self.id, start=self.start + span.start)  # type: ignore[misc]

    @property
    def moments(self) -> np.ndarray:
        """Each row's time, or if there is none, its sample index."""
        return self.start + np.arange(len(self)) if self.times is None else self.times

    @property
    def truth(self) -> np.ndarray:
        """The targets, with NaN for filled values, which are neither learnt nor scored."""
        return self.targets if self.filled is None else np.where(self.filled, np.nan, self.targets)


@dataclass(frozen=True)
class Series:
    """Recordings of the same channels, in time order within each id."""

    recordings: Sequence[Recording]
    target_names: Sequence[str]
    input_names: Sequence[str] = ()
    known_names: Sequence[str] = ()
    test: Sequence[Recording] = ()  # the data set's own test recordings, if any
    id_name: str | None = None
    clock: Clock | None = None
    lyapunov_per_step: float | None = None  # the largest exponent times the time step
    spatial: bool = False  # the channels are points along a line
    orbit: np.ndarray | None = None  # (steps, targets): a generator's values before its noise
    classes: Sequence[str] = ()  # if there are any, the one target is an index into these
    layout: dict[str, Any] = field(default_factory=dict)  # JSON: how to read more of this data

    @property
    def steps(self) -> int:
        """The rows of all recordings, without the test set's."""
        return sum(map(len, self.recordings))


@dataclass(frozen=True)
class Sequences:
    """Labelled sequences. A view is one way to read a sequence, such as an image's rows."""

    values: np.ndarray  # (sequences, views, steps, channels), padded at the end with zeros
    lengths: np.ndarray  # (sequences,)
    labels: np.ndarray  # (sequences,): indices into `classes`; -1 where there is no label
    classes: Sequence[str]  # the same for the training and the test set
    ids: np.ndarray  # (sequences,): text
    divisor: float = 1.0  # values are divided by this when used, so pixels can stay bytes
    images: np.ndarray | None = None  # (sequences, height, width), for figures
    # (sequences, 1): a number for each, in place of classes. Its label is then 0, or -1 at NaN.
    targets: np.ndarray | None = None
    test: "Sequences | None" = None  # the data set's own test set, if any
    layout: dict[str, Any] = field(default_factory=dict)  # JSON: how to read more of this data

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def steps(self) -> int:
        return int(self.lengths.sum())

    def take(self, rows: np.ndarray | slice) -> "Sequences":
        """Some of the sequences, without the test set."""
        return replace(
            self,
            values=self.values[rows],
            lengths=self.lengths[rows],
            labels=self.labels[rows],
            ids=self.ids[rows],
            images=None if self.images is None else self.images[rows],
            targets=None if self.targets is None else self.targets[rows],
            test=None,
        )


Data = Series | Sequences
_FIELD = 16  # channels: the plane of two would say little of so many


def carry(values: np.ndarray) -> np.ndarray:
    """Each NaN replaced by the last number above it, if there is one."""
    source = np.where(np.isnan(values), 0, np.arange(len(values))[:, None])
    return np.take_along_axis(values, np.maximum.accumulate(source), axis=0)


def checksum(data: Data) -> str:
    """A fingerprint of every value, so that a run can tell whether its data has changed."""
    if isinstance(data, Sequences):
        sets = [data] if data.test is None else [data, data.test]
        arrays = [array for part in sets for array in (part.values, part.lengths, part.labels)]
        arrays += [part.targets for part in sets if part.targets is not None]
        return digest(np.array(data.classes, str), *arrays)
    parts = [
        array
        for recording in (*data.recordings, *data.test)
        for array in (recording.truth, recording.inputs, recording.known, recording.times)
    ]
    return digest(*(part for part in parts if part is not None))


class Source(Component):
    """Where data comes from."""

    family: ClassVar[str] = "data"
    tasks: ClassVar[tuple[str, ...]] = ("forecast",)  # those that it is for, the default first
    from_user: ClassVar[bool] = False  # a user's file, for which nobody has tuned a model

    seed: int = Field(0, ge=0, description="Draws generated data and the split.")
    lyapunov_exponent: float | None = Field(
        None,
        ge=0,
        description="The largest, per unit of `dt` or of a time column of numbers, or else per "
        "row. `valid_time` is then in Lyapunov times; 0 keeps it in steps.",
    )

    @property
    def known_exponent(self) -> float | None:
        """The largest Lyapunov exponent, if the source's other keys tell it."""
        return None

    def idle_keys(self) -> dict[str, str]:
        return {} if "forecast" in self.tasks else {"lyapunov_exponent": "it is not forecast"}

    def time_step(self, data: Series) -> float:
        """The time between rows. Dates have no one unit, so they count as rows."""
        numbered = data.clock is not None and data.clock.unit == "number"
        return data.clock.step if data.clock and numbered else getattr(self, "dt", 1.0)

    def annotated(self, data: Data) -> Data:
        """`data` with the exponent that was stated for it. Many channels are taken for a field."""
        if self.lyapunov_exponent is None or not isinstance(data, Series):
            return data
        per_step = self.lyapunov_exponent * self.time_step(data) or None
        spatial = data.spatial or bool(per_step and len(data.target_names) >= _FIELD)
        return replace(data, lyapunov_per_step=per_step, spatial=spatial)

    @abstractmethod
    def load(self) -> Data:
        """Read or generate the data."""
