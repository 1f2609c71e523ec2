"""The model of a series: inputs to outputs, step by step."""

import sys
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np

from rcx._runtime import cache
from rcx._runtime.device import HOST, Array, Device
from rcx._runtime.progress import track
from rcx.errors import ConfigError, DataError
from rcx.learning.posterior import Posterior
from rcx.learning.problem import LeastSquaresProblem, require_room
from rcx.models import loop, online
from rcx.models.arrays import as_count, as_pairs, as_rows, by_name, is_batch, names_of
from rcx.models.base import Learner, all_or_nothing
from rcx.models.state import Bookmark, State
from rcx.models.training import Training
from rcx.network import pieces, stepping
from rcx.network.network import Network
from rcx.network.plasticity import pretrain
from rcx.preprocessing.preprocessor import Plain, Preprocessor, Trace
from rcx.readouts.base import Readout
from rcx.reservoirs.base import Reservoir
from rcx.streams import stream


class Model(Learner):
    """A reservoir and a readout, with a state that each call goes on from.

    Inputs and targets are arrays or data frames of (time, channels). Columns that it has learnt
    under a name are found by that name.
    """

    state: State
    outputs: int

    def __init__(
        self, reservoir: Reservoir, readout: Readout, seed: int = 0, device: str = "cpu"
    ) -> None:
        super().__init__(reservoir, readout, seed, device)
        self.preprocessor: Preprocessor | Plain = Plain()  # a run sets its scaling here
        self.lead = 1  # how many steps after its input a target arrives
        self.washout = 0
        self.input_names: Sequence[str] = ()
        self.target_names: Sequence[str] = ()
        self.bookmarks: dict[str, Bookmark] = {}  # by id, kept by the tasks

    @all_or_nothing
    def fit(self, inputs: Any, targets: Any, washout: int = 0) -> Self:
        """Learn afresh from one recording or a list of them, but for each one's first pairs."""
        if not is_batch(inputs):
            inputs, targets = [inputs], [targets]
        if len(inputs) != len(targets):
            raise DataError("fit takes as many target as input recordings")
        shape: tuple[int | None, int | None] = None, None
        if isinstance(self.preprocessor, Preprocessor):  # scaled by a run, for that run's channels
            shape = self.network.channels, self.outputs
        else:
            self.input_names, self.target_names = names_of(inputs[0]), names_of(targets[0])
        pairs = []
        for pair in zip(inputs, targets, strict=True):
            pairs.append(self._pairs(*pair, shape))
            shape = pairs[0][0].shape[1], pairs[0][1].shape[1]
        if len(pairs) == len(pairs[0][0]) == 1 < pairs[0][0].size:
            raise DataError(
                f"the inputs are 1 sample of {shape[0]} channels: transpose them, so that time "
                "runs down the rows"
            )
        self.bookmarks = {}
        self.fit_recordings(pairs, as_count(washout, "the washout"))
        return self

    def fit_recordings(
        self, pairs: list[tuple[np.ndarray, np.ndarray]], washout: int
    ) -> list[State]:
        """`fit` on checked arrays, whose targets may have gaps; returns each one's last state."""
        count = sum(len(inputs) for inputs, _ in pairs)
        require_room(self.reservoir.least_width, count)  # before the weights take time to draw
        self._prepare(pairs[0][0].shape[1], pairs[0][1].shape[1])
        recordings, ends, rng = [], [], stream(self.seed, "input noise")
        for inputs, targets in pairs:
            self.reset()
            drive, trace = self.encode(inputs)
            if noise := self.reservoir.input_noise:
                drive = drive.copy()
                noisy = drive[:-1, : self.network.channels]  # a forecast starts from a clean input
                noisy += rng.uniform(-noise, noise, noisy.shape)
            recordings.append((drive, self.teach(drive, targets, trace)))
            self._advance(self.state.x, drive, trace, targets, recordings[-1][1])
            ends.append(self.state)

        device = self._device_for(count, count, pieces.STEPS)

        def summarize() -> tuple[Network, Training, LeastSquaresProblem]:
            network = pretrain(self.network, [drive for drive, _ in recordings])
            training = Training(network, recordings, self.direct_inputs, washout, self.seed, device)
            return network, training, training.summary()

        key = (
            self.network,
            self.direct_inputs,
            washout,
            *(part for pair in recordings for part in pair),
        )
        self.network, training, summary = cache.recall((*key, device), summarize)
        self.weights = self.readout.fit(summary)
        self.washout, self.fitted = washout, summary.count
        ends = [end._replace(x=x) for end, x in zip(ends, training.ends, strict=True)]
        self.state = ends[-1]
        return ends

    def predict(self, inputs: Any, return_std: bool = False, teacher: Any = None) -> Any:
        """The output after each input; with `return_std`, its standard deviation too.

        A reservoir with feedback is fed its own outputs, or else the rows of `teacher`.
        """
        self._require_training()
        drive, trace = self.encode(self._checked(inputs))
        if self.network.feedback and teacher is not None:
            teacher = by_name(teacher, "the teacher's rows", self.target_names)
            teacher = as_rows(teacher, "teacher", self.outputs, gaps=self.outputs)
            if len(teacher) != len(drive):
                raise DataError(f"`teacher` must have {len(drive)} rows, not {len(teacher)}")
            self.teach(drive, teacher, trace)
        elif self.network.feedback:
            loop.close(self, self.state.x.copy(), drive, inputs=False)
        x = self.state.x.copy()
        spreads = np.empty((len(drive) if return_std else 0, self.outputs))
        device = self._device_for(len(drive), len(spreads), pieces.STEPS)
        if return_std or device is not HOST or cache.is_sharing() or pieces.suits(self.network):
            outputs = np.empty((len(drive), self.outputs))
            for span, features in self._features(x, drive, "Predicting", device):
                outputs[span] = self.weights.predict(features)
                if return_std:
                    spreads[span] = self.weights.spread(features)
        else:  # quicker: no features are kept
            outputs = stepping.outputs(
                self.network, x, drive, self.direct_inputs, self.weights.mean.T
            )
        predictions = self._decode(outputs, drive, trace)
        self._advance(x, drive, trace, predictions[-self.lead :].copy(), outputs)
        if return_std:
            return predictions, self._decode_spread(outputs, spreads, drive, trace)
        return predictions

    def update(
        self, inputs: Any, targets: Any, return_std: bool = False, gaps: bool = False
    ) -> Any:
        """Learn each pair in turn; returns each prediction made before its target was learnt.

        With `gaps`, a pair whose target is NaN is predicted and not learnt.
        """
        if self.is_trained:
            shape = self.network.channels, self.outputs
            inputs, targets = self._pairs(inputs, targets, shape, gaps)
        else:
            self.input_names, self.target_names = names_of(inputs), names_of(targets)
            inputs, targets = self._pairs(inputs, targets, (None, None), gaps)
            self._prepare(inputs.shape[1], targets.shape[1])
            self.weights = self.readout.start(self.width, self.outputs)
        drive, trace = self.encode(inputs)
        wanted = self.teach(drive, targets, trace)
        x = self.state.x.copy()
        if len(drive) == 1 == self.lead and type(self.weights) is Posterior:
            outputs, spreads = online.learn_once(self, self.weights, x, drive, wanted)
        else:
            outputs, spreads = np.empty(wanted.shape), np.empty(wanted.shape)
            for span, features in self._features(x, drive, "Learning online"):
                outputs[span], spreads[span] = self._learn(features, wanted[span])
        self._advance(x, drive, trace, targets, wanted)
        predictions = self._decode(outputs, drive, trace)
        if return_std:
            return predictions, self._decode_spread(outputs, spreads, drive, trace)
        return predictions

    def generate(self, steps: int, known: Any = None, targets: Any = None) -> np.ndarray:
        """A closed loop: each prediction is the next input.

        `known` gives the input channels that the outputs do not fill. With `targets`, the readout
        learns each one after predicting it, while the reservoir still runs on the predictions.
        """
        self._require_training()
        known = by_name(known, "the known inputs", self.input_names[self.outputs :])
        known = loop.check(self, as_count(steps, "steps"), known)
        if not self.network.channels:  # a pattern generator, which runs on its feedback alone
            if targets is not None:
                raise ConfigError("a model without inputs learns by update, not by generate")
            return self.predict(known)
        if targets is not None:
            targets = self._pairs(known, targets, (None, self.outputs))[1]
            return online.learn_in_loop(self, known, targets)[0]
        return loop.generate(self, known)

    def features(self, inputs: Any) -> np.ndarray:
        """What the readout would see after each input, [1, (u), x]; the state does not move."""
        self._require_training()
        drive, _ = self.encode(self._checked(inputs))
        if self.network.feedback:
            loop.close(self, self.state.x.copy(), drive, inputs=False)
        return stepping.features(self.network, self.state.x.copy(), drive, self.direct_inputs)

    def reset(self) -> Self:
        """Clear the state, and keep the weights."""
        if hasattr(self, "network"):
            self.state = State(np.zeros(self.network.units))
        return self

    def fork(self) -> Self:
        twin = super().fork()
        twin.bookmarks = dict(self.bookmarks)
        return twin

    def _checked(self, inputs: Any) -> np.ndarray:
        inputs = by_name(inputs, "inputs", self.input_names)
        return as_rows(inputs, "inputs", self.network.channels, gaps=len(self.preprocessor.filters))

    def _pairs(
        self, inputs: Any, targets: Any, shape: tuple[int | None, int | None], gaps: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.input_names or self.target_names:
            inputs = by_name(inputs, "inputs", self.input_names)
            targets = by_name(targets, "targets", self.target_names)
        return as_pairs(
            inputs, targets, shape, (len(self.preprocessor.filters), sys.maxsize * gaps)
        )

    def _prepare(self, channels: int, outputs: int) -> None:
        if not outputs or (self.readout.increments and channels < outputs):
            raise ConfigError(
                f"there are {channels} inputs and {outputs} targets: a model needs a target, and "
                "with `increments` an input for each"
            )
        self.network, self.outputs = self._draw(channels, outputs), outputs
        self.reset()

    def _features(
        self, x: np.ndarray, drive: np.ndarray, work: str, device: Device = HOST
    ) -> Iterator[tuple[slice, Array]]:
        rows = stepping.block_rows(self.network, device)
        for start in track(range(0, len(drive), rows), work):
            span = slice(start, start + rows)
            yield (
                span,
                stepping.features(self.network, x, drive[span], self.direct_inputs, device=device),
            )

    def _learn(self, features: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Learn online. With a lead, each sample waits in the backlog until its target's time."""
        if self.lead == 1:
            return self.weights.update(features, wanted)
        count, size = features.shape
        backlog = self.state.backlog
        if backlog is None:
            backlog = np.hstack([np.ones(size), np.full(self.outputs, np.nan)])
            backlog = np.tile(backlog, (self.lead - 1, 1))
        samples = np.vstack([backlog, np.hstack([features, wanted])])
        self.state = self.state._replace(backlog=samples[count:].copy())
        due = samples[:count]
        return self.weights.update(due[:, :size].copy(), due[:, size:].copy(), features)

    def encode(self, inputs: np.ndarray) -> tuple[np.ndarray, Trace | None]:
        """The drive [u, y fed back], of whose y only the first row is filled in, and the trace."""
        drive, trace = self.preprocessor.encode(inputs, self.state.memory)
        if self.network.feedback:
            drive = np.pad(drive, ((0, 0), (0, self.outputs)))
            if self.state.echo is not None:
                drive[:1, -self.outputs :] = self.state.echo
        return drive, trace

    def teach(self, drive: np.ndarray, targets: np.ndarray, trace: Trace | None) -> np.ndarray:
        """What the readout should give for `targets`; with feedback, they join the drive."""
        wanted = self.preprocessor.encode_targets(targets, trace)
        if self.network.feedback:
            drive[1:, -self.outputs :] = np.nan_to_num(wanted[:-1])
        return wanted - drive[:, : self.outputs] if self.readout.increments else wanted

    def _decode(self, outputs: np.ndarray, drive: np.ndarray, trace: Trace | None) -> np.ndarray:
        if self.readout.increments:
            outputs = outputs + drive[:, : self.outputs]
        return self.preprocessor.decode(outputs, trace)

    def _decode_spread(
        self, outputs: np.ndarray, spreads: np.ndarray, drive: np.ndarray, trace: Trace | None
    ) -> np.ndarray:
        if isinstance(self.preprocessor, Plain):
            return spreads
        high, low = (self._decode(outputs + sign * spreads, drive, trace) for sign in (1, -1))
        return (high - low) / 2

    def _advance(
        self,
        x: np.ndarray,
        drive: np.ndarray,
        trace: Trace | None,
        following: np.ndarray,
        outputs: np.ndarray,
    ) -> None:
        """Move the state past `drive`. `outputs` came after it, as did `following`, in the data's
        units, which the state may keep without a copy."""
        if not len(drive):
            return
        old, echo = self.state, None
        if len(following) != self.lead:
            earlier = following[:0] if old.queue is None else old.queue
            following = np.vstack([earlier, following[-self.lead :]])[-self.lead :]
        if self.network.feedback:
            start = drive[-1:, : self.outputs] if self.readout.increments else 0
            echo = np.nan_to_num(outputs[-1:] + start)
        memory = None if trace is None else trace.after
        self.state = State(x, following, echo, memory, old.backlog)
