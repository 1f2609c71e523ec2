"""Forecasting a series from its past."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self, cast

import numpy as np
from pydantic import Field, model_validator

from rcx._runtime import limits
from rcx.data.base import Recording, Series
from rcx.errors import ConfigError
from rcx.record import SeriesPredictions
from rcx.tasks import metrics
from rcx.tasks.base import Blueprint, Conclusion, Phase, Trial
from rcx.tasks.legs import Answer, Leg
from rcx.tasks.metrics import Metrics
from rcx.tasks.rows import by_id
from rcx.tasks.series import SeriesTask

if TYPE_CHECKING:
    from rcx.models.model import Model
    from rcx.models.state import State
    from rcx.preprocessing.preprocessor import Preprocessor

Lag = Annotated[int, Field(ge=1, le=limits.HORIZON)]
Period = Annotated[float, Field(ge=2, le=limits.HORIZON)]
_SLACK = 0.25  # of the training range: how far past it a bounded run may go


class Backtest(NamedTuple):
    """Free runs along a recording, each after so many of its rows as its origin says."""

    recording: Recording
    origins: np.ndarray
    prediction: np.ndarray  # (origins, steps ahead, targets)

    @property
    def truth(self) -> np.ndarray:
        """Shaped as `prediction`, with NaN at gaps and past the recording's end."""
        steps = self.prediction.shape[1]
        padded = np.pad(self.recording.truth, ((0, steps), (0, 0)), constant_values=np.nan)
        return padded[self.origins[:, None] + np.arange(steps)]


class Forecast(SeriesTask):
    """The state after input t predicts y[t + lead].

    Past-only inputs are forecast along with the targets, so that a closed loop can go on.
    """

    kind: ClassVar[str] = "forecast"
    phases: ClassVar[tuple[Phase, ...]] = ("train", "open_loop", "closed_loop", "online")
    default_phases: ClassVar[tuple[Phase, ...]] = ("train", "open_loop", "closed_loop")

    lead: Lag = Field(1, description="How many steps after its input a prediction lies.")
    horizon: Lag | None = Field(
        None,
        description="`closed_loop` starts afresh from observed data after this many steps, and a "
        "table is forecast this far past its end.",
    )
    online_input: Literal["observed", "predicted"] = Field(
        "observed", description="What drives the reservoir in the `online` phase."
    )
    valid_threshold: float = Field(
        0.3, gt=0, description="The error, over the truth's spread, that ends `valid_time`."
    )
    power: float = Field(
        1.0, ge=0, le=1, description="The targets' Box-Cox exponent: 1 is none, 0 the logarithm."
    )
    trend: Literal["none", "level", "linear", "damped", "curved"] = Field(
        "none",
        description="What a filter follows ahead of the reservoir: a wandering `level`, with a "
        "steady slope (`linear`), a slope that dies away (`damped`), or both (`curved`).",
    )
    seasons: Annotated[tuple[Period, ...], Field(max_length=4)] = Field(
        (), description="The periods, in steps, that it follows too: [12], [24, 168] or [365.25]."
    )
    bounded: bool = Field(
        False, description="Holds what a closed loop predicts near its range in training."
    )

    @model_validator(mode="after")
    def _check_lead(self) -> Self:
        if self._is_filtered and self.lead > 1:
            raise ValueError(
                "`trend` and `seasons` need `lead: 1`; to look further ahead, set `horizon`"
            )
        return self

    @property
    def _is_filtered(self) -> bool:
        return self.trend != "none" or bool(self.seasons)

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        idle = super().idle_in(phases)
        idle["reservoir.feedback_scaling"] = "a forecast's outputs are its inputs already"
        if "online" not in phases:
            idle["task.online_input"] = "there is no `online` phase"
        if not any(map(self._runs_free, phases)):
            idle["task.valid_threshold"] = "no phase runs on its own predictions"
        return idle

    def settled(self, data: Series, train: Series) -> Self:
        from rcx.tasks.outlook import require_known_inputs

        if self.horizon and data.layout:
            require_known_inputs(data, self.horizon)
        least = min((recording.targets.min() for recording in train.recordings), default=0)
        if self.power < 1 and least < 0:
            raise ConfigError(
                f"task.power is {self.power}, but a target falls to {least:g}: set it to 1"
            )
        return super().settled(data, train)

    def for_validation(self, validation: Series, test: Series) -> Self:
        held, asked = (max(map(len, part.recordings), default=0) for part in (validation, test))
        several = self.horizon is None and 0 < 2 * asked <= held and asked <= limits.HORIZON
        return self.replace(horizon=asked) if several else self

    def _runs_free(self, phase: str) -> bool:
        return phase == "closed_loop" or (phase == "online" and self.online_input == "predicted")

    def _blank(self, blueprint: Blueprint) -> "Model":
        model = super()._blank(blueprint)
        model.lead = self.lead
        return model

    def _leg(self, model: "Model", recording: Recording, state: "State", washout: int) -> Leg:
        truth = np.hstack([recording.truth, recording.inputs])
        carried = np.hstack([recording.targets, recording.inputs])
        # Filters bridge a gap far better than its last value does.
        values = truth if model.preprocessor.filters else carried
        if state.queue is None:
            values = np.vstack([carried[:1], values[1:]])  # a filter cannot start at a gap
        else:
            values = np.vstack([state.queue, values])
            carried = np.vstack([state.last_known, carried])
        count = max(0, len(values) - model.lead)
        targets = truth[len(recording) - count :]
        recording = recording.cut(len(recording) - count, len(recording))
        inputs = np.hstack([values[:count], recording.known[:count]])
        return Leg(recording, inputs, targets, state, washout, values[count:].copy(), carried)

    def _names(self, data: Series) -> tuple[list[str], list[str]]:
        fed = [*data.target_names, *data.input_names]
        return [*fed, *data.known_names], fed

    def _preprocessor(self, data: Series) -> "Preprocessor":
        from rcx.preprocessing.filter import fit_filters
        from rcx.preprocessing.preprocessor import BoxCox, Preprocessor, Scaler

        targets = np.concatenate([recording.targets for recording in data.recordings])
        channels, fed = map(len, self._names(data))
        power = BoxCox.of(self.power, targets)
        preprocessor = Preprocessor(Scaler.identity(channels), Scaler.identity(fed), power)
        rows = [np.hstack([r.targets, r.inputs, r.known[: len(r)]]) for r in data.recordings]
        if self._is_filtered:
            values = [power.apply(np.hstack([r.truth, r.inputs])) for r in data.recordings]
            preprocessor = replace(
                preprocessor, filters=fit_filters(values, self.trend, self.seasons)
            )
        return preprocessor.scaled(rows) if self.scale == "standard" else preprocessor

    def train(self, blueprint: Blueprint, data: Series) -> "Model":
        model = super().train(blueprint, data)
        if self.bounded:
            fresh, taught = model.fork().reset(), []
            for leg in (self._leg(fresh, r, fresh.state, 0) for r in data.recordings):
                drive, trace = fresh.encode(leg.inputs)
                taught.append(fresh.teach(drive, leg.targets, trace))
            low, high = (end(np.concatenate(taught), axis=0) for end in (np.nanmin, np.nanmax))
            bounds = np.stack([low - _SLACK * (high - low), high + _SLACK * (high - low)])
            model.preprocessor = replace(cast("Preprocessor", model.preprocessor), bounds=bounds)
        return model

    def _origins(self, leg: Leg) -> tuple[np.ndarray, int]:
        """How many of a leg's rows are observed before each free run, and the runs' length."""
        rows = len(leg.inputs)
        horizon = max(1, min(self.horizon or rows, rows))
        return np.arange(min(leg.washout, rows), rows, horizon), horizon

    def _answers(self, model: "Model", phase: str, course: list[Leg], spread: bool) -> list[Answer]:
        from rcx.models import loop

        if phase != "closed_loop":
            return super()._answers(model, phase, course, spread)
        answers = []
        for leg in course:
            model.state = leg.state
            runs = loop.backtest(model, leg.inputs, *self._origins(leg))
            leg.state = model.state
            predictions, scored = leg.targets * np.nan, slice(leg.washout, None)
            predictions[scored] = runs.reshape(-1, model.outputs)[: len(predictions[scored])]
            answers.append((predictions, predictions * np.nan))
        return answers

    def rehearse(
        self, model: Any, data: Series, horizon: int, most: int, steps: int
    ) -> Iterator[Backtest]:
        """Free runs from up to `most` evenly spread origins a recording, in about `steps` steps."""
        from rcx.models import loop

        members = [member.fork() for member in model.members]
        for course in zip(*(self.legs_of(member, data) for member in members), strict=True):
            rows, first = len(course[0].inputs), course[0].washout
            if rows <= first:
                continue
            length = min(horizon, rows - first)
            count = min(most, max(2, steps // length), rows - first)
            origins = first + np.arange(count) * (rows - first) // count
            runs = []
            for member, leg in zip(members, course, strict=True):
                member.state = leg.state
                runs.append(loop.backtest(member, leg.inputs, origins, length))
            mean = np.mean(runs, axis=0)[..., : len(data.target_names)]
            yield Backtest(course[0].recording, origins, mean)

    def _references(self, model: "Model", phase: str, leg: Leg) -> tuple[np.ndarray, np.ndarray]:
        assert leg.carried is not None
        rows, start = np.arange(len(leg.inputs)), leg.recording.start
        naive = leg.carried[: len(rows)]
        if phase == "closed_loop":
            horizon = self._origins(leg)[1]
            observed = (leg.washout + (rows - leg.washout) // horizon * horizon).clip(0)
            return start + observed - 1, leg.carried[observed + model.lead - 1]
        if self._runs_free(phase):
            return np.full(len(rows), start + leg.washout - 1), naive
        return start + rows - model.lead, naive

    def _measure(
        self, phase: str, rows: SeriesPredictions, prediction: np.ndarray, data: Sequence[Series]
    ) -> Metrics:
        scores = metrics.errors(rows.truth, prediction)
        if phase == "closed_loop" and self.horizon:
            last = rows.step - rows.origin == self.horizon
            scores["nrmse_at_horizon"] = metrics.errors(rows.truth[last], prediction[last])["nrmse"]
        if self._runs_free(phase):
            steps = metrics.valid_steps(rows, prediction, self.valid_threshold)
            scores["valid_time"] = steps and steps * (data[-1].lyapunov_per_step or 1)
        return scores

    def score(
        self, model: Any, phase: str, predictions: SeriesPredictions, data: Sequence[Series]
    ) -> Metrics:
        scores = super().score(model, phase, predictions, data)
        clock, longest = data[0].clock, max(map(len, data[0].recordings))
        if clock is not None and clock.periods and round(clock.periods[0]) < longest:
            ahead = predictions.step - predictions.origin if phase == "closed_loop" else self.lead
            seasonal = _last_season(predictions, data, round(clock.periods[0]), ahead)
            scores["seasonal_baseline"] = self._measure(phase, predictions, seasonal, data)
        return scores

    def conclude(self, trial: Trial, model: Any) -> Conclusion:
        from rcx.tasks.outlook import conclude

        return conclude(self, trial, model)


def _last_season(
    rows: SeriesPredictions, data: Sequence[Series], season: int, ahead: np.ndarray | int
) -> np.ndarray:
    """The last value observed at the same point of the season, or else the naive prediction."""
    assert rows.baseline is not None
    source, seasonal = rows.step - season * -(-ahead // season), rows.baseline.copy()
    spans = by_id(rows)
    for recording in (recording for part in data for recording in part.recordings):
        span = spans.get(recording.id, slice(0))
        places = source[span] - recording.start
        held = (places >= 0) & (places < len(recording))
        seasonal[span][held] = recording.targets[places[held]]
    return seasonal
