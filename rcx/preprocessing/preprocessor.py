"""From the data's units to the model's, and back: a power, then filters or scaling."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from rcx.errors import DataError
from rcx.preprocessing.boxcox import BoxCox
from rcx.preprocessing.filter import BASE, INNOVATION, SPREAD, VALUE, Filter
from rcx.preprocessing.scaler import Scaler


class Trace(NamedTuple):
    """The filters' course along some inputs. A memory is their age, then each one's state."""

    rows: np.ndarray  # (outputs, 4, steps + 1): the last step foresees the last input's target
    before: np.ndarray  # the memory
    after: np.ndarray


class Plain:
    """The preprocessor that changes nothing."""

    closes = True
    power = BoxCox()
    filters = ()
    bounds = limits = None

    def encode(self, inputs: np.ndarray, memory: Any) -> tuple[np.ndarray, Trace | None]:
        return inputs, None

    def encode_targets(self, targets: np.ndarray, trace: Any) -> np.ndarray:
        return targets

    def decode(self, outputs: np.ndarray, trace: Any) -> np.ndarray:
        return outputs

    def decode_free_runs(self, outputs: np.ndarray, trace: Any, observed: Any) -> np.ndarray:
        return outputs


@dataclass(frozen=True)
class Preprocessor:
    """How a model sees its data. Every row is encoded from itself and the rows before it.

    A forecast's outputs are its first input channels, one step on. If those have `filters`, the
    model sees and predicts their innovations, and they may hold NaN for a gap.
    """

    inputs: Scaler
    targets: Scaler
    power: BoxCox = field(default_factory=BoxCox)
    filters: Sequence[Filter] = ()
    bounds: np.ndarray | None = None  # (2, outputs): the readout's least and most in a free run
    limits: np.ndarray | None = None  # (2, outputs): where the system saturates, or infinite

    def scaled(self, recordings: Sequence[np.ndarray]) -> "Preprocessor":
        """This, standardising `recordings`. Innovations are standard already."""
        inputs = Scaler.of(self.power.apply(np.concatenate(recordings)))
        inputs.mean[: len(self.filters)], inputs.scale[: len(self.filters)] = 0, 1
        outputs = len(self.targets.mean)
        return replace(self, inputs=inputs, targets=Scaler(*(part[:outputs] for part in inputs)))

    @property
    def closes(self) -> bool:
        """Whether an output, as the model gives it, can be its next input."""
        return np.array_equal(self.inputs.mean[: len(self.targets.mean)], self.targets.mean)

    def encode(
        self, inputs: np.ndarray, memory: np.ndarray | None
    ) -> tuple[np.ndarray, Trace | None]:
        """The network's drive for `inputs` (steps, channels), and the trace if there is one."""
        values, count = self.power.apply(inputs), len(self.filters)
        if not count or not len(inputs):
            return self.inputs.apply(values), None
        if memory is None:
            if np.isnan(values[0]).any():
                raise DataError("the inputs start with a gap: leave out the rows before a value")
            memory = np.concatenate([[0], *map(Filter.start, self.filters, values[0])])
        rows, after = np.zeros((count, 4, len(inputs) + 1)), memory.copy()
        rows[:, VALUE, :-1] = values[:, :count].T
        self._follow(after, rows, slice(-1), observed=True)
        self._follow(after.copy(), rows, slice(-1, None), observed=False)
        drive = np.hstack([rows[:, INNOVATION, :-1].T, values[:, count:]])
        return self.inputs.apply(drive), Trace(rows, memory, after)

    def _follow(self, memory: np.ndarray, rows: np.ndarray, span: slice, observed: bool) -> None:
        """Move `memory` along a span of a trace's rows, and complete them."""
        start, stop, _ = span.indices(rows.shape[2])
        first = 1
        for filter, own in zip(self.filters, rows, strict=True):
            state = memory[first : first + filter.size]
            filter.follow(state, int(memory[0]), own, start, stop, observed)
            first += filter.size
        memory[0] += stop - start

    def encode_targets(self, targets: np.ndarray, trace: Trace | None) -> np.ndarray:
        values = self.power.apply(targets)
        if trace is not None:
            values = (values - trace.rows[:, BASE, 1:].T) / trace.rows[:, SPREAD, 1:].T
        return self.targets.apply(values)

    def decode(self, outputs: np.ndarray, trace: Trace | None) -> np.ndarray:
        """Predictions, from the outputs for the inputs that made `trace`."""
        values = self.targets.undo(outputs)
        if trace is not None:
            values = trace.rows[:, BASE, 1:].T + trace.rows[:, SPREAD, 1:].T * values
        return self.power.undo(values)

    def decode_free_runs(
        self, outputs: np.ndarray, trace: Trace | None, observed: np.ndarray
    ) -> np.ndarray:
        """Runs (runs, steps, outputs) of predictions that each build on the one before.

        A run follows so many `observed` rows of the inputs that made `trace`.
        """
        values = self.targets.undo(outputs)
        if trace is not None:
            runs = np.empty((len(values), len(self.filters), 4, values.shape[1]))
            runs[:, :, INNOVATION] = values.swapaxes(1, 2)
            memory = trace.before.copy()
            for run, start, stop in zip(runs, [0, *observed], observed, strict=False):
                self._follow(memory, trace.rows, slice(start, stop), observed=True)
                self._follow(memory.copy(), run, slice(None), observed=False)
            values = runs[:, :, VALUE].swapaxes(1, 2).copy()
        return self.power.undo(values)
