"""Forecasting a series from its past."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rcx._runtime import limits
from rcx.data.base import Recording, Series
from rcx.errors import ConfigError
from rcx.models.base import Blueprint
from rcx.models.predictor import Pairs, Prediction
from rcx.models.series import Segment, SeriesModel
from rcx.preprocessing.boxcox import BoxCox
from rcx.preprocessing.scaler import Scaler
from rcx.record import FutureForecast, SeriesPredictions
from rcx.tasks import future, metrics
from rcx.tasks.base import Conclusion, Phase
from rcx.tasks.future import Backtest
from rcx.tasks.metrics import Measures
from rcx.tasks.rows import by_id
from rcx.tasks.series import SeriesRun, SeriesTask

if TYPE_CHECKING:
    from rcx.preprocessing.preprocessor import Preprocessor

Lag = Annotated[int, Field(ge=1, le=limits.HORIZON)]
Period = Annotated[float, Field(ge=2, le=limits.HORIZON)]
_ORIGINS, _STEPS = 100, 20_000  # the most that are spent on one recording's intervals


class Forecast(SeriesTask):
    """The state after input t predicts y[t + lead].

    Past-only inputs are forecast along with the targets, so that a closed loop can go on.
    """

    kind: ClassVar[str] = "forecast"
    phases: ClassVar[tuple[Phase, ...]] = ("train", "open_loop", "closed_loop", "online")
    default_phases: ClassVar[tuple[Phase, ...]] = ("train", "open_loop", "closed_loop")
    baseline_names: ClassVar[dict[str, str]] = {
        "baseline": "last value",
        "seasonal_baseline": "last season",
    }
    tuner: ClassVar[str | None] = "rcx.search.tuning.forecasts:choose"
    looks_ahead: ClassVar[bool] = True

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
    average: Literal["mean", "median"] = Field(
        "mean", description="Of an ensemble's members. The median ignores a few that stray."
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

    def open_keys(self) -> set[str]:
        sees_raw_values = not self.horizon or self.lead > 1 or self.scale == "none"
        return set() if sees_raw_values else {"task.trend", "task.seasons"}

    def check(self, data: Series, train: Series) -> None:
        if self.horizon and data.layout:
            future.require_known_inputs(data, self.horizon)
        least = min((recording.targets.min() for recording in train.recordings), default=0)
        if self.power < 1 and least < 0:
            raise ConfigError(
                f"task.power is {self.power}, but a target falls to {least:g}: set it to 1"
            )
        super().check(data, train)

    def for_validation(self, validation: Series, test: Series) -> Self:
        held, asked = (max(map(len, part.recordings), default=0) for part in (validation, test))
        several = self.horizon is None and 0 < 2 * asked <= held and asked <= limits.HORIZON
        return self.replace(horizon=asked) if several else self

    @property
    def history(self) -> int:
        return self.lead

    def pairs(self, recording: Recording) -> Pairs:
        observed = np.hstack([recording.truth, recording.inputs])
        carried = np.hstack([recording.targets, recording.inputs])
        known = recording.known[self.lead : len(recording)]
        inputs = np.hstack([carried[: len(known)], known])
        return Pairs(inputs, observed[self.lead :], observed=observed, carried=carried)

    def names(self, data: Series) -> tuple[list[str], list[str]]:
        fed = [*data.target_names, *data.input_names]
        return [*fed, *data.known_names], fed

    def _preprocessor(self, data: Series, pairs: Sequence[Pairs]) -> "Preprocessor":
        from rcx.preprocessing.filter import fit_filters
        from rcx.preprocessing.preprocessor import Preprocessor

        targets = np.concatenate([recording.targets for recording in data.recordings])
        channels, fed = map(len, self.names(data))
        power = BoxCox.of(self.power, targets)
        steps = Preprocessor(Scaler.identity(channels), Scaler.identity(fed), power)
        rows = [np.hstack([r.targets, r.inputs, r.known[: len(r)]]) for r in data.recordings]
        if self._is_filtered:
            values = [power.apply(np.hstack([r.truth, r.inputs])) for r in data.recordings]
            steps = replace(steps, filters=fit_filters(values, self.trend, self.seasons))
        return steps.scaled(rows) if self.scale == "standard" else steps

    def _target_stats(self, data: Series, pairs: Sequence[Pairs]) -> Scaler:
        return Scaler.of(np.concatenate([recording.truth for recording in data.recordings]))

    def train(self, blueprint: Blueprint, data: Series) -> SeriesModel:
        model = self._train(blueprint, data, self.lead, self.bounded)
        return replace(model, median=self.average == "median")

    def _runs_free(self, phase: str) -> bool:
        return phase == "closed_loop" or (phase == "online" and self.online_input == "predicted")

    def _origins(self, pairs: Pairs) -> tuple[np.ndarray, int]:
        """How many pairs are observed before each free run, and the runs' length."""
        rows = len(pairs.inputs)
        horizon = max(1, min(self.horizon or rows, rows))
        return np.arange(min(pairs.washout, rows), rows, horizon), horizon

    def _run(
        self, model: SeriesModel, phase: str, segments: Sequence[Segment], spread: bool
    ) -> tuple[list[Prediction], SeriesModel]:
        if phase != "closed_loop":
            return super()._run(model, phase, segments, spread)
        runs, model = model.backtest(segments, [self._origins(s.pairs) for s in segments])
        answers = []
        for segment, own in zip(segments, runs, strict=True):
            values, scored = segment.pairs.targets * np.nan, slice(segment.pairs.washout, None)
            values[scored] = own.reshape(-1, values.shape[1])[: len(values[scored])]
            answers.append((values, values * np.nan))
        return answers, model

    def backtests(
        self, model: SeriesModel, data: Series, horizon: int, most: int, steps: int
    ) -> list[Backtest]:
        """Free runs from up to `most` evenly spread origins a recording, in about `steps` steps."""
        segments = [s for s in self.segments(model, data) if len(s.pairs.inputs) > s.pairs.washout]
        plans = []
        for segment in segments:
            first, rows = segment.pairs.washout, len(segment.pairs.inputs) - segment.pairs.washout
            length = min(horizon, rows)
            count = min(most, max(2, steps // length), rows)
            plans.append((first + np.arange(count) * rows // count, length))
        found = zip(segments, plans, model.backtest(segments, plans)[0], strict=True)
        targets = len(data.target_names)
        return [Backtest(s.recording, plan[0], runs[..., :targets]) for s, plan, runs in found]

    def _references(
        self, model: SeriesModel, phase: str, segment: Segment
    ) -> tuple[np.ndarray, np.ndarray]:
        pairs, start = segment.pairs, segment.recording.start
        assert pairs.carried is not None
        rows = np.arange(len(pairs.inputs))
        if phase == "closed_loop":
            horizon = self._origins(pairs)[1]
            observed = (pairs.washout + (rows - pairs.washout) // horizon * horizon).clip(0)
            return start + observed - 1, pairs.carried[observed + self.lead - 1]
        if self._runs_free(phase):
            return np.full(len(rows), start + pairs.washout - 1), pairs.carried[: len(rows)]
        return start + rows - self.lead, pairs.carried[: len(rows)]

    def metrics(self, phase: str, data: Series | None = None) -> Measures:
        own = super().metrics(phase, data)
        if phase == "closed_loop" and self.horizon:
            own["nrmse_at_horizon"] = partial(metrics.nrmse_at_horizon, horizon=self.horizon)
        if self._runs_free(phase):
            unit = (data and data.lyapunov_per_step) or 1
            own["valid_time"] = partial(metrics.valid_time, limit=self.valid_threshold, step=unit)
        return own

    def baselines(
        self, model: SeriesModel, phase: str, rows: SeriesPredictions, data: Sequence[Series]
    ) -> dict[str, SeriesPredictions]:
        naive = super().baselines(model, phase, rows, data)
        clock, longest = data[0].clock, max(map(len, data[0].recordings))
        if clock is not None and clock.periods and round(clock.periods[0]) < longest:
            ahead = rows.step - rows.origin if phase == "closed_loop" else self.lead
            seasonal = _last_season(rows, data, round(clock.periods[0]), ahead)
            naive["seasonal_baseline"] = replace(rows, prediction=seasonal)
        return naive

    def forecast(self, model: SeriesModel, data: Series) -> FutureForecast:
        assert self.horizon
        return future.forecast(model, data, self.horizon)

    def conclude(self, run: SeriesRun, model: SeriesModel) -> Conclusion:
        """Calibrate the closed loop's intervals; for a table, refit on all rows and forecast."""
        data, predictions, ahead = run.data, dict(run.predictions), None
        plot_data = {"spatial": np.array(True)} if data.spatial else {}
        if data.lyapunov_per_step:
            plot_data["lyapunov_per_step"] = np.array(data.lyapunov_per_step)
        forecasts_on = bool(self.horizon and data.layout)
        if "closed_loop" not in predictions and not forecasts_on:
            return Conclusion(predictions, model, None, plot_data)

        horizon = self.horizon or max(map(len, run.test.recordings))
        rehearse = partial(self.backtests, horizon=horizon, most=_ORIGINS, steps=_STEPS)
        try:
            backtests = run.trainer.validate(run.train, rehearse).predictions
        except ConfigError:  # too little data to hold any out
            backtests = []
        backtests = backtests or future.naive_backtests(run.train, horizon, _ORIGINS)
        errors = future.errors_by_id(backtests, run.trained, horizon)
        if "closed_loop" in predictions:
            rows = predictions["closed_loop"]
            predictions["closed_loop"], later = future.with_intervals(rows, errors, run.trained)
            errors = errors | later if forecasts_on else errors  # else the model stands before them
        if forecasts_on:
            whole = run.trainer.split.rejoined(data)
            model = future.with_margins(run.trainer.fit(whole), errors)
            ahead = self.forecast(model, whole)
        else:
            model = future.with_margins(model, errors)
        return Conclusion(predictions, model, ahead, plot_data)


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
