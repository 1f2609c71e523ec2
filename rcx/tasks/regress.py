"""Learning a system: from its inputs to its outputs."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from pydantic import Field

from rcx.data.base import Recording, Series
from rcx.errors import ConfigError, DataError, RcxError
from rcx.models.base import Blueprint
from rcx.models.predictor import Pairs, Prediction
from rcx.models.series import Checkpoint, Segment, SeriesModel
from rcx.readouts.bayesian import Ridge
from rcx.record import SeriesPredictions
from rcx.reservoirs.esn import ESN
from rcx.tasks import metrics
from rcx.tasks.base import Conclusion
from rcx.tasks.series import Average, SeriesRun, SeriesTask
from rcx.tasks.split import RecordingSplit, Split

if TYPE_CHECKING:
    from rcx.models.reservoir import ReservoirModel
    from rcx.preprocessing.preprocessor import Preprocessor

Keys = dict[str, Any]
_LAGS, _LAGGED = (3, 16), 128  # of the linear models, and the most features that lags may add
_FILTERS = {"units": 30, "leak_rate": 1.0, "slowest_leak_rate": 0.01, "spectral_radius": 0.5}
_PILED = 0.01  # the share of rows at an extreme value that makes it a limit
_AMPLE = 20  # samples a feature: with more, a model does no better on its training data


class Regress(SeriesTask):
    """The targets at each step, from the inputs up to that step."""

    kind: ClassVar[str] = "regress"
    baseline_names: ClassVar[dict[str, str]] = {
        "baseline": "training mean",
        "linear_baseline": "linear model",
    }
    reads_targets: ClassVar[bool] = False

    initial_outputs: int = Field(
        0,
        ge=0,
        description="Each recording's first so many true outputs are given to the model, and not "
        "scored. The washout is at least as long, and by default no longer.",
    )
    simulated: bool = Field(
        False,
        description="`train` is scored on the model's own outputs too, so that no true output lies "
        "behind a test, and validation starts from rest. `initial_outputs` implies it.",
    )
    integrates: bool = Field(
        False,
        description="The readout predicts each step's change, and the changes are summed: from "
        "the last initial output, or from 0.",
    )
    saturates: bool = Field(
        False,
        description="Holds the outputs, as predicted and as fed back, within any extreme value at "
        "which 1% of the training rows stand.",
    )
    refits: int = Field(
        0,
        ge=0,
        le=100,
        description="Where outputs are fed back, the readout is fitted again so many times, to "
        "its errors in a simulation of the training data.",
    )
    average: Average = "mean"

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        idle = super().idle_in(phases) | {"readout.increments": "the inputs are not the targets"}
        del idle["readout.lags"]
        if self.initial_outputs:
            idle["task.simulated"] = "`initial_outputs` implies it"
        if self.integrates:
            idle |= dict.fromkeys(("task.saturates", "task.refits"), "the model integrates")
        return idle

    @property
    def _simulates(self) -> bool:
        return self.simulated or self.initial_outputs > 0

    def splitter(self, split: Split) -> Split:
        return RecordingSplit(**dict(split))

    def check(self, data: Series, train: Series) -> None:
        if not data.input_names and not data.known_names:
            raise ConfigError(f"the task `{self.kind}` needs inputs: name them in `data.inputs`")
        super().check(data, train)

    def settled(self, train: Series) -> Self:
        if self.initial_outputs > (self.washout or 0):
            return self.replace(washout=self.initial_outputs)
        return super().settled(train)

    def pairs(self, recording: Recording) -> Pairs:
        inputs = np.hstack([recording.inputs, recording.known[: len(recording)]])
        return Pairs(inputs, recording.truth)

    def names(self, data: Series) -> tuple[list[str], list[str]]:
        return [*data.input_names, *data.known_names], list(data.target_names)

    def train(self, blueprint: Blueprint, data: Series) -> SeriesModel:
        model = replace(super().train(blueprint, data), median=self.average == "median")
        if self.refits and model.first.network.feedback and not self.integrates:
            from rcx.models.simulation import refitted

            pairs = [self._segment(each, None, model.washout).pairs for each in data.recordings]
            model = replace(model, members=(refitted(model.first, pairs, self.refits),))
        # True outputs led to its checkpoints.
        return replace(model, checkpoints={}) if self._simulates else model

    def calibrated(self, model: SeriesModel, train: Series) -> SeriesModel:
        """Where a simulation of the training data leaves the model."""
        return model.predict(self.segments(model, train))[1] if self._simulates else model

    def linear_models(self, data: Series) -> list[tuple[Self, Keys, Keys]]:
        """Tasks, with keys for `esn` and the readout: filters of the inputs, then ARX models."""
        linear: Keys = {"activation": "identity", "bias_scaling": 0.0}
        unused = linear | {"units": 1, "input_scaling": 0.0}
        models: list[tuple[Keys, Keys]] = [(linear | _FILTERS, {"include_inputs": True})]
        models += [(unused, {"lags": lags}) for lags in self.lags(data)]
        sums = [False, True] if self.initial_outputs else [False]
        tasks = [self.replace(simulated=True, integrates=each, refits=0) for each in sums]
        return [(task, reservoir, readout) for task in tasks for reservoir, readout in models]

    def lags(self, data: Series) -> list[int]:
        """The values of `readout.lags` that are worth trying, from the least."""
        most = _LAGGED // (self.channels(data) + len(data.target_names))
        return sorted({min(lags, most) for lags in _LAGS} - {0})

    def conclude(self, run: SeriesRun, model: SeriesModel) -> Conclusion:
        predictions, trained = dict(run.predictions), run.trained
        free = any(member.runs_free for member in trained.members)
        if run.data.layout and (free or self._simulates):
            trained = self._with_simulation_noise(run)
            if self._simulates:  # then its errors build on each other in `train` too
                predictions["train"] = self.apply(trained, "train", run.train)[0]
            if "test" in predictions:
                predictions["test"] = self.apply(trained, "test", run.test)[0]
        if model is run.trained and run.data.layout:  # so that new rows go on from the file's end
            model = trained.predict(self.segments(trained, _unread(trained, run)))[1]
        if "test" not in predictions:
            return Conclusion(predictions, model)
        pairs = [segment.pairs for segment in self.segments(trained, run.test)]
        plot_data = {
            "drive": np.concatenate([own.inputs[own.washout :] for own in pairs]),
            "drive_names": np.array(self.names(run.data)[0]),
        }
        linear = self._linear_baseline(run) if run.data.layout else None
        baselines = {} if linear is None else {"test": {"linear_baseline": linear}}
        return Conclusion(predictions, model, plot_data=plot_data, baselines=baselines)

    def simulate(self, model: SeriesModel, data: Series) -> SeriesPredictions:
        return self.apply(model, "test", data, intervals=False)[0]

    def _linear_baseline(self, run: SeriesRun) -> SeriesPredictions | None:
        """The test predictions of the linear model that validates best."""
        ranked = []
        for task, reservoir, readout in self.linear_models(run.train):
            fit = partial(task.train, Blueprint(ESN(**reservoir), Ridge(**readout)))
            with suppress(RcxError):  # too little data to hold any out
                done = replace(run.trainer, fit=fit).validate(run.train, task.simulate)
                ranked.append(
                    (np.nan_to_num(metrics.rmse(done.predictions), nan=np.inf), task, fit)
                )
        if not ranked:
            return None
        _, task, fit = min(ranked, key=lambda each: each[0])
        return task.simulate(task.calibrated(fit(run.train), run.train), run.test)

    def _with_simulation_noise(self, run: SeriesRun) -> SeriesModel:
        """The trained model, with its noise raised to its error in a simulation.

        Training feeds the true outputs back, so it never sees errors build on each other.
        """
        rows = run.predictions["train"]
        few = any(member.fitted < _AMPLE * member.width for member in run.trained.members)
        if few or not self._simulates:
            with suppress(ConfigError):  # too little data to hold any out
                rows = run.trainer.validate(run.train, self.simulate).predictions
        squares = np.ma.masked_invalid((rows.prediction - rows.truth) ** 2).mean(axis=0).filled(0)
        members = tuple(member.fork() for member in run.trained.members)
        for member in members:
            tally, scale = member.weights.tally, member.preprocessor.targets.scale  # type: ignore[union-attr]
            tally[1:] = np.maximum(tally[1:], tally[0] * squares / scale**2)
        return replace(run.trained, members=members)

    def _segment(self, recording: Recording, point: Checkpoint | None, washout: int) -> Segment:
        segment = super()._segment(recording, point, washout)
        read = washout - segment.pairs.washout  # by earlier parts of the recording
        given = max(0, self.initial_outputs - read)
        return segment._replace(pairs=segment.pairs._replace(given=given))

    def _run(
        self, model: SeriesModel, phase: str, segments: Sequence[Segment], spread: bool
    ) -> tuple[list[Prediction], SeriesModel]:
        for recording, pairs, states, _ in segments:
            if pairs.given and not states and np.isnan(pairs.targets[: pairs.given]).all():
                raise DataError(
                    f"the model starts from a recording's first {self.initial_outputs} true "
                    f"outputs, and {repr(recording.id) if recording.id else 'this one'} has none: "
                    "fill them in, or train with `initial_outputs: 0`"
                )
        if phase == "train" and self._simulates:
            return model.predict(segments, spread)
        return super()._run(model, phase, segments, spread)

    def _predictor(self) -> type["ReservoirModel"]:
        from rcx.models.integrator import Integrator

        return Integrator if self.integrates else super()._predictor()

    def _preprocessor(self, data: Series, pairs: Sequence[Pairs]) -> "Preprocessor":
        from rcx.models.integrator import changes

        steps = super()._preprocessor(data, [*map(changes, pairs)] if self.integrates else pairs)
        if self.scale == "standard":  # nothing was learnt about an input that never varied
            steps.inputs.scale[np.ptp(np.concatenate([own.inputs for own in pairs]), 0) == 0] = (
                np.inf
            )
        if self.saturates and not self.integrates:
            return replace(steps, limits=steps.targets.apply(saturation(data)))
        return steps


def saturation(data: Series) -> np.ndarray:
    """Each target's least and greatest value (2, targets), or infinity unless it piles up there."""
    values = np.concatenate([recording.targets for recording in data.recordings])
    extremes = np.stack([values.min(axis=0), values.max(axis=0)])
    piled = (values[:, None] == extremes).sum(axis=0) >= max(3, _PILED * len(values))
    return np.where(piled, extremes, [[-np.inf], [np.inf]])


def _unread(model: SeriesModel, run: SeriesRun) -> Series:
    """The rows past the training data. A test file that starts afresh is no part of the series."""
    ends = {id: point.step for id, point in model.checkpoints.items()}
    later = [r for r in run.test.recordings if r.start >= ends.get(r.id, 0)]
    if not run.data.test:
        cuts = ((r, max(0, ends.get(r.id, 0) - r.start)) for r in run.data.recordings)
        later = [r.cut(first, len(r)) for r, first in cuts if first < len(r)]
    return replace(run.test, recordings=later)
