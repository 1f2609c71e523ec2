"""The plain model of a series: a preprocessor, a network, and a readout of the next value."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from rcx._runtime import cache
from rcx._runtime.device import HOST, Array, Device
from rcx._runtime.progress import track
from rcx.errors import ConfigError
from rcx.learning.posterior import Posterior
from rcx.learning.problem import LeastSquaresProblem, require_room
from rcx.models import online
from rcx.models.base import Blueprint
from rcx.models.kernels import follower
from rcx.models.predictor import Pairs, Prediction, Predictor, State
from rcx.models.training import Training
from rcx.network import pieces, stepping
from rcx.network.network import Network
from rcx.network.plasticity import pretrain
from rcx.preprocessing.preprocessor import Plain, Preprocessor, Trace
from rcx.streams import stream

PLAIN = Plain()
Encoded = Sequence[tuple[np.ndarray, np.ndarray]]  # each recording's drive and wanted outputs
_SLACK = 0.25  # of the training range: how far past it a bounded loop may go


@dataclass(frozen=True, eq=False)
class ReservoirModel(Predictor):
    """y = decode(phi' w), for the features phi that the encoded inputs drive the network to.

    A *drive* is what the network reads, [u, y fed back], and *outputs* are what the readout gives.
    """

    @classmethod
    def untrained(
        cls,
        blueprint: Blueprint,
        channels: int,
        outputs: int,
        preprocessor: Preprocessor | Plain = PLAIN,
        lead: int = 1,
        unseen: tuple[int, ...] = (),
    ) -> Self:
        """With the network drawn, and the readout's prior."""
        readout = blueprint.readout
        if readout.increments and channels < outputs:
            raise ConfigError(
                f"there are {channels} inputs and {outputs} targets: with `increments`, a model "
                "needs an input for each target"
            )
        network = blueprint.draw(channels, outputs, unseen)
        weights = readout.start(1 + channels * readout.include_inputs + network.width, outputs)
        return cls(blueprint, network, weights, 0, preprocessor, lead)

    @classmethod
    def fit(
        cls,
        blueprint: Blueprint,
        recordings: Sequence[Pairs],
        preprocessor: Preprocessor | Plain = PLAIN,
        lead: int = 1,
        unseen: tuple[int, ...] = (),
    ) -> tuple[Self, list[State]]:
        """The model of some recordings, each run from rest, and its state after each."""
        count, first = sum(len(pairs.inputs) for pairs in recordings), recordings[0]
        require_room(blueprint.reservoir.least_width, count)  # before the weights take time to draw
        shape = first.inputs.shape[1], first.targets.shape[1]
        model = cls.untrained(blueprint, *shape, preprocessor, lead, unseen)
        rng, noise = stream(blueprint.seed, "input noise"), blueprint.reservoir.input_noise
        encoded, ends, rest = [], [], model.start()
        for pairs in recordings:
            inputs, queue = model.read(rest, pairs)
            drive, trace = model._encode(rest, inputs)
            if noise:
                drive = drive.copy()
                noisy = drive[:-1, : model.channels]  # a forecast starts from a clean input
                noisy += rng.uniform(-noise, noise, noisy.shape)
            wanted = model._teach(drive, pairs.targets, trace)
            end = model._advanced(rest, rest.x, drive, trace, pairs.targets, wanted)
            if preprocessor.limits is not None and model.runs_free:
                # At a limit, the system's own step is hidden: such a row is fed back, not learnt.
                wanted = np.where((wanted[:, None] == preprocessor.limits).any(1), np.nan, wanted)
            encoded.append((drive, wanted))
            ends.append(end.queued(queue))
        model, states = model._fitted(encoded, first.washout)
        return model, [end._replace(x=x) for end, x in zip(ends, states, strict=True)]

    def _fitted(self, encoded: Encoded, washout: int) -> tuple[Self, Sequence[np.ndarray]]:
        """With the readout learnt, and the network's state after each recording."""
        count, shared = sum(len(drive) for drive, _ in encoded), (self.direct_inputs, washout)
        device = self.device_for(count, count, pieces.STEPS)

        def summarize() -> tuple[Network, Training, LeastSquaresProblem]:
            network = pretrain(self.network, [drive for drive, _ in encoded])
            training = Training(network, encoded, *shared, self.blueprint.seed, device)
            return network, training, training.problem()

        key = self.network, *shared, device, *(part for pair in encoded for part in pair)
        network, training, problem = cache.recall(key, summarize)
        weights = self.blueprint.readout.fit(problem)
        return replace(self, network=network, weights=weights, fitted=problem.count), training.ends

    def refit(self, recordings: Sequence[Pairs]) -> tuple[Self, list[State]]:
        return self.fit(self.blueprint, recordings, self.preprocessor, self.lead)

    def bounded_by(self, recordings: Sequence[Pairs]) -> Self:
        """This model, whose closed loops hold the outputs near their range in `recordings`."""
        assert isinstance(self.preprocessor, Preprocessor)
        wanted = np.concatenate([self._taught(pairs)[1] for pairs in recordings])
        low, high = np.nanmin(wanted, axis=0), np.nanmax(wanted, axis=0)
        bounds = np.stack([low - _SLACK * (high - low), high + _SLACK * (high - low)])
        return replace(self, preprocessor=replace(self.preprocessor, bounds=bounds))

    def predict(
        self,
        state: State,
        inputs: np.ndarray,
        spread: bool = False,
        teacher: np.ndarray | None = None,
    ) -> tuple[Prediction, State]:
        network, weights, x = self.network, self.weights, state.x.copy()
        drive, trace = self._driven(state, inputs, teacher)
        spreads = np.full((len(drive), self.outputs), np.nan)
        device = self.device_for(len(drive), len(drive) * spread, pieces.STEPS)
        if spread or device is not HOST or cache.is_sharing() or pieces.suits(network):
            outputs = np.empty(spreads.shape)
            for span, features in self._features(x, drive, "Predicting", device):
                outputs[span] = weights.predict(features)
                if spread:
                    spreads[span] = weights.spread(features)
        else:  # quicker: no features are kept
            outputs = self._outputs(x, drive, self.direct_inputs, weights.mean.T)
        outputs = self._limited(outputs)
        values = self._decode(outputs, drive, trace)
        if spread:
            spreads = self._decode_spread(outputs, spreads, drive, trace)
        following = values[-self.lead :].copy()
        if teacher is not None and network.feedback:  # the next step is fed the truth too
            outputs = self._teach(drive, teacher, trace)
        return (values, spreads), self._advanced(state, x, drive, trace, following, outputs)

    def update(
        self, state: State, inputs: np.ndarray, targets: np.ndarray, spread: bool = False
    ) -> tuple[Prediction, State]:
        drive, trace = self._encode(state, inputs)
        wanted = self._teach(drive, targets, trace)
        x, weights = state.x.copy(), self.weights
        outputs, spreads = np.empty(wanted.shape), np.empty(wanted.shape)
        if len(drive) == 1 == self.lead and type(weights) is Posterior:  # in one compiled call
            sample = np.ascontiguousarray(drive), np.ascontiguousarray(wanted), outputs, spreads
            weights.wear(self.follow(False, x, *sample, *weights.writable()))
        else:
            for span, features in self._features(x, drive, "Learning online"):
                (outputs[span], spreads[span]), state = self._learn(state, features, wanted[span])
        if spread:
            spreads = self._decode_spread(outputs, spreads, drive, trace)
        else:
            spreads.fill(np.nan)
        values = self._decode(self._limited(outputs), drive, trace)
        return (values, spreads), self._advanced(state, x, drive, trace, targets, wanted)

    learn_each = online.learn

    def generate(self, state: State, known: np.ndarray) -> tuple[np.ndarray, State]:
        assert state.queue is not None
        steps, x = len(known), state.x.copy()
        inputs = np.hstack([np.resize(state.queue, (steps, self.outputs)), known])
        drive, trace = self._encode(state, inputs)  # the loop overwrites all but the queue's rows
        outputs = self._run_free(x, drive)
        values = self.preprocessor.decode_free_runs(outputs[None], trace, np.ones(1, int))[0]
        fed = np.vstack([state.queue, values])
        if trace is not None:
            trace = self._encode(state, np.hstack([fed[:steps], known]))[1]
        if steps and self.network.feedback:
            state = state._replace(last_output=outputs[-1:].copy())
        memory = state.memory if trace is None else trace.after
        return values, state._replace(x=x, queue=fed[steps:].copy(), memory=memory)

    def learn_in_loop(
        self, state: State, known: np.ndarray, targets: np.ndarray
    ) -> tuple[Prediction, State]:
        assert state.queue is not None
        steps, lead, outputs = len(targets), self.lead, self.outputs
        inputs = np.full((steps + lead, self.channels), np.nan)
        inputs[:lead, :outputs], inputs[:steps, outputs:] = state.queue, known
        drive, trace = self._encode(state, inputs[:steps])
        direct = lead == 1 and trace is None and not self.network.feedback
        if direct and steps and type(self.weights) is Posterior:
            return self._learn_in_kernel(self.weights, state, np.array(drive, order="C"), targets)
        values, spreads = inputs[lead:, :outputs], np.full((steps, outputs), np.nan)
        for t in track(range(steps), "Learning online"):
            row = slice(t, t + 1)
            (values[t], spreads[t]), state = self.update(state, inputs[row], targets[row], True)
            if not np.isfinite(values[t]).all():
                break
        return (values.copy(), spreads), state._replace(queue=inputs[steps:, :outputs].copy())

    def backtest(
        self, state: State, inputs: np.ndarray, origins: np.ndarray, horizon: int
    ) -> tuple[np.ndarray, State]:
        drive, trace = self._encode(state, inputs)
        x, at, no_readout = state.x.copy(), 0, np.empty((0, 0))
        runs = np.full((len(origins), horizon, self.outputs), np.nan)
        for index in track(range(len(origins)), "Backtesting"):
            origin = origins[index]
            self._outputs(x, drive[at:origin], 0, no_readout)
            at, window = origin, drive[origin : origin + horizon].copy()
            window[self.lead :, : self.outputs] = np.nan  # the future, which it must not read
            runs[index, : len(window)] = self._run_free(x.copy(), window)
        self._outputs(x, drive[at:], 0, no_readout)
        state = state._replace(x=x, memory=state.memory if trace is None else trace.after)
        return self.preprocessor.decode_free_runs(runs, trace, origins + 1), state

    def features(self, state: State, inputs: np.ndarray) -> np.ndarray:
        drive, _ = self._driven(state, inputs, None)
        return stepping.features(self.network, state.x.copy(), drive, self.direct_inputs)

    def drive(self, pairs: Pairs) -> np.ndarray:
        return self._taught(pairs)[0]

    @cached_property
    def follow(self) -> Callable[..., int]:
        return follower(self.network, self.direct_inputs, self.outputs)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))  # without `follow`, which holds this process's addresses

    def _encode(self, state: State, inputs: np.ndarray) -> tuple[np.ndarray, Trace | None]:
        """The drive, of whose feedback only the first row is filled in, and the filters' trace."""
        drive, trace = self.preprocessor.encode(inputs, state.memory)
        if fed_back := self.network.feedback:
            drive = np.pad(drive, ((0, 0), (0, fed_back)))
            if state.last_output is not None:
                drive[:1, -fed_back:] = state.last_output
        return drive, trace

    def _teach(self, drive: np.ndarray, targets: np.ndarray, trace: Trace | None) -> np.ndarray:
        """The outputs that would give `targets`; with feedback, those join the drive."""
        wanted = self.preprocessor.encode_targets(targets, trace)
        if fed_back := self.network.feedback:
            drive[1:, -fed_back:] = np.nan_to_num(wanted[:-1])
        return wanted - drive[:, : self.outputs] if self.blueprint.readout.increments else wanted

    def _taught(self, pairs: Pairs) -> tuple[np.ndarray, np.ndarray]:
        """A recording's drive from rest, and the outputs wanted."""
        rest = self.start()
        drive, trace = self._encode(rest, self.read(rest, pairs)[0])
        return drive, self._teach(drive, pairs.targets, trace)

    def _driven(
        self, state: State, inputs: np.ndarray, teacher: np.ndarray | None
    ) -> tuple[np.ndarray, Trace | None]:
        """The drive with its feedback: the teacher's rows, or else the model's own outputs."""
        drive, trace = self._encode(state, inputs)
        if self.network.feedback and teacher is not None:
            self._teach(drive, teacher, trace)
        elif self.network.feedback:
            self._close(state.x.copy(), drive, inputs=False)
        return drive, trace

    def _limited(self, outputs: np.ndarray) -> np.ndarray:
        limits = self.preprocessor.limits
        return outputs if limits is None else outputs.clip(*limits)

    def _decode(self, outputs: np.ndarray, drive: np.ndarray, trace: Trace | None) -> np.ndarray:
        if self.blueprint.readout.increments:
            outputs = outputs + drive[:, : self.outputs]
        return self.preprocessor.decode(outputs, trace)

    def _decode_spread(
        self, outputs: np.ndarray, spreads: np.ndarray, drive: np.ndarray, trace: Trace | None
    ) -> np.ndarray:
        if isinstance(self.preprocessor, Plain):
            return spreads
        high, low = (self._decode(outputs + sign * spreads, drive, trace) for sign in (1, -1))
        return (high - low) / 2

    def _advanced(
        self,
        state: State,
        x: np.ndarray,
        drive: np.ndarray,
        trace: Trace | None,
        following: np.ndarray,
        outputs: np.ndarray,
    ) -> State:
        """The state past `drive`. `outputs` came after it, as did `following`, in the data's
        units, which the state may keep without a copy."""
        if not len(drive):
            return state
        last_output = None
        if len(following) != self.lead:
            earlier = following[:0] if state.queue is None else state.queue
            following = np.vstack([earlier, following[-self.lead :]])[-self.lead :]
        if self.network.feedback:
            start = drive[-1:, : self.outputs] if self.blueprint.readout.increments else 0
            last_output = np.nan_to_num(outputs[-1:] + start)
        memory = None if trace is None else trace.after
        return State(x, following, last_output, memory, state.backlog)

    def _features(
        self, x: np.ndarray, drive: np.ndarray, work: str, device: Device = HOST
    ) -> Iterator[tuple[slice, Array]]:
        network, direct = self.network, self.direct_inputs
        rows = stepping.block_rows(network, device)
        for start in track(range(0, len(drive), rows), work):
            span = slice(start, start + rows)
            yield span, stepping.features(network, x, drive[span], direct, device=device)

    def _outputs(self, x: np.ndarray, drive: np.ndarray, *readout: Any) -> np.ndarray:
        return stepping.outputs(self.network, x, drive, *readout)

    def _learn(
        self, state: State, features: np.ndarray, wanted: np.ndarray
    ) -> tuple[Prediction, State]:
        """Learn online. With a lead, each sample waits in the backlog until its target's time."""
        if self.lead == 1:
            return self.weights.update(features, wanted), state
        count, size = features.shape
        backlog = state.backlog
        if backlog is None:
            backlog = np.hstack([np.ones(size), np.full(self.outputs, np.nan)])
            backlog = np.tile(backlog, (self.lead - 1, 1))
        samples = np.vstack([backlog, np.hstack([features, wanted])])
        due = samples[:count, :size].copy(), samples[:count, size:].copy()
        return self.weights.update(*due, features), state._replace(backlog=samples[count:].copy())

    def _close(self, x: np.ndarray, drive: np.ndarray, inputs: bool = True) -> np.ndarray:
        """Run from `x`, writing the outputs into the feedback of `drive`, and into its `inputs`."""
        each, sources = np.arange(self.outputs), np.full(drive.shape[1], -1)
        if inputs:
            sources[: self.outputs] = each
        if self.network.feedback:
            sources[self.channels :] = each
        readout = self.direct_inputs, self.weights.mean.T, self.blueprint.readout.increments
        loop = sources, self.lead, self.preprocessor.limits
        return self._outputs(x, drive, *readout, *loop)

    def _run_free(self, x: np.ndarray, drive: np.ndarray) -> np.ndarray:
        """A closed loop's outputs, with what the readout gave held within the bounds."""
        outputs, bounds, lead = self._close(x, drive), self.preprocessor.bounds, self.lead
        if bounds is None:
            return outputs
        if not self.blueprint.readout.increments:
            return outputs.clip(*bounds)
        fed = drive[:, : self.outputs]
        changes = (outputs - fed).clip(*bounds)
        for first in range(min(lead, len(drive))):
            outputs[first::lead] = fed[first] + changes[first::lead].cumsum(axis=0)
        return outputs

    def _learn_in_kernel(
        self, weights: Posterior, state: State, drive: np.ndarray, targets: np.ndarray
    ) -> tuple[Prediction, State]:
        """`learn_in_loop` in compiled code, where an output as it stands is the next input."""
        x, decode = state.x.copy(), self.preprocessor.decode
        wanted = np.ascontiguousarray(self.preprocessor.encode_targets(targets, None))
        outputs, spreads = np.empty((2, *wanted.shape))
        increments = self.blueprint.readout.increments

        def kernel(span: slice, *posterior: Any) -> int:
            answers = wanted[span], outputs[span], spreads[span]
            return self.follow(increments, x, drive[span.start :], *answers, *posterior)

        weights.rotate_with(len(targets), kernel)
        values, high, low = (decode(outputs + side * spreads, None) for side in (0, 1, -1))
        return (values, (high - low) / 2), state._replace(x=x, queue=values[-1:].copy())
