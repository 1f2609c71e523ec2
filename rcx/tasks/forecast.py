"""Forecasting a series from its past."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from rcx._runtime import limits
from rcx.data.base import Recording, Series
from rcx.errors import ConfigError
from rcx.models.base import Blueprint
from rcx.models.predictor import Pairs, Plan, Prediction
from rcx.models.series import Segment, SeriesModel
from rcx.preprocessing.boxcox import BoxCox
from rcx.preprocessing.scaler import Scaler
from rcx.record import SERIES_SCORES, FutureForecast, SeriesPredictions
from rcx.tasks import future, margins, metrics, notes, panel
from rcx.tasks.base import Conclusion, Phase
from rcx.tasks.intervals import Levels
from rcx.tasks.margins import Backtest
from rcx.tasks.metrics import Measures, Scores
from rcx.tasks.series import Average, SeriesRun, SeriesTask

if TYPE_CHECKING:
    from rcx.preprocessing.preprocessor import Preprocessor

Lag = Annotated[int, Field(ge=1, le=limits.HORIZON)]
Period = Annotated[float, Field(ge=2, le=limits.HORIZON)]
Share = Annotated[float, Field(gt=0, lt=1)]
OPEN_HORIZON = 30  # stands in where a forecast has none
_ORIGINS, _STEPS = 100, 20_000  # the most that are spent on one recording's intervals
_RECURSIVE_KEYS = (
    *("task.bounded", "task.scale", "readout.increments", "readout.include_inputs"),
    *("readout.noise_std", "reservoir.noise", "reservoir.input_noise", "reservoir.plasticity"),
)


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
    strategy: Literal["recursive", "direct"] = Field(
        "recursive",
        description="`recursive` feeds each prediction back. `direct` gives every series its own "
        "filters, and corrects them with a readout for each step ahead.",
    )
    level: Share = Field(0.95, description="The share of true values that an interval should hold.")
    quantiles: Annotated[tuple[Share, ...], Field(max_length=99)] = Field(
        (), description="Further columns of the forecast: [0.1, 0.5] adds `NAME_q0.1`, `NAME_q0.5`."
    )
    online_input: Literal["observed", "predicted"] = Field(
        "observed", description="What drives the reservoir in the `online` phase."
    )
    valid_threshold: float = Field(
        0.3, gt=0, description="The error, over the truth's spread, that ends `valid_time`."
    )
    power: Annotated[float, Field(ge=0, le=1)] | Literal["mixed"] = Field(
        1.0,
        description="The targets' Box-Cox exponent: 1 is none, 0 the logarithm, and `mixed` lets "
        "each series of a `direct` forecast weigh 1 against 0.25.",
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
    average: Average = "mean"

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self._is_filtered and self.lead > 1:
            raise ValueError(
                "`trend` and `seasons` need `lead: 1`; to look further ahead, set `horizon`"
            )
        if self._is_direct and (self.lead > 1 or self.online_input != "observed"):
            raise ValueError("`strategy: direct` needs `lead: 1` and `online_input: observed`")
        if self.power == "mixed" and not self._is_direct:
            raise ValueError("`power: mixed` needs `strategy: direct`")
        if len(set(self.quantiles)) < len(self.quantiles):
            raise ValueError("`quantiles` names a level twice")
        return self

    @property
    def _is_direct(self) -> bool:
        return self.strategy == "direct"

    @property
    def _levels(self) -> Levels:
        return Levels(self.level, self.quantiles)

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
        if self._is_direct:
            idle |= dict.fromkeys(_RECURSIVE_KEYS, "the strategy is direct")
        return idle

    def open_keys(self) -> set[str]:
        sees_raw_values = not self.horizon or self.lead > 1 or self.scale == "none"
        if self._is_direct:
            return {"task.trend", "task.seasons", "task.power", "task.washout"}
        return set() if sees_raw_values else {"task.trend", "task.seasons"}

    def check(self, data: Series, train: Series) -> None:
        if self.horizon and data.layout:
            future.require_known_inputs(data, self.horizon)
        least = min((recording.targets.min() for recording in train.recordings), default=0)
        if self.power != "mixed" and self.power < 1 and least < 0:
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
        power = BoxCox.of(float(self.power), targets)
        steps = Preprocessor(Scaler.identity(channels), Scaler.identity(fed), power)
        rows = [np.hstack([r.targets, r.inputs, r.known[: len(r)]]) for r in data.recordings]
        if self._is_filtered:
            values = [power.apply(np.hstack([r.truth, r.inputs])) for r in data.recordings]
            steps = replace(steps, filters=fit_filters(values, self.trend, self.seasons))
        if self.scale == "none":
            return steps
        steps, known = steps.scaled(rows), np.concatenate(rows)[:, fed:]
        steps.inputs.scale[fed:][np.ptp(known, axis=0) == 0] = np.inf  # it has shown no effect
        return steps

    def _target_stats(self, data: Series, pairs: Sequence[Pairs]) -> Scaler:
        return Scaler.of(np.concatenate([recording.truth for recording in data.recordings]))

    def train(self, blueprint: Blueprint, data: Series) -> SeriesModel:
        if self._is_direct:
            model = self._train_direct(blueprint, data)
        else:
            model = self._train(blueprint, data, self.lead, self.bounded)
        naive = panel.naive_errors(data, self._season(data) or 1)
        return replace(model, median=self.average == "median", naive_errors=naive)

    def _train_direct(self, blueprint: Blueprint, data: Series) -> SeriesModel:
        from rcx.models.direct.forecaster import DirectForecaster
        from rcx.preprocessing.seasons import bank_for
        from rcx.preprocessing.tracking import MILD

        washout, horizon = self.washout or 0, self.horizon or OPEN_HORIZON
        segments = [self._segment(recording, None, washout) for recording in data.recordings]
        pairs, names = [segment.pairs for segment in segments], self.names(data)
        powers = (1, MILD) if self.power == "mixed" else (self.power,)
        lengths = [len(recording) for recording in data.recordings] * len(names[1])
        bank = bank_for(lengths, self.trend, self.seasons, powers, horizon)
        member, ends = DirectForecaster.fit(blueprint, pairs, bank, horizon)
        stats = self._target_stats(data, pairs)
        model = SeriesModel((member,), stats, (), washout, *names, layout=data.layout)
        return model.past(segments, [(end,) for end in ends])

    def _season(self, data: Series) -> int | None:
        """The period of the seasonal naive forecast: the calendar's first, or else the task's."""
        periods = (data.clock and data.clock.periods) or sorted(self.seasons)
        fits = periods and round(periods[0]) < max(map(len, data.recordings))
        return round(periods[0]) if fits else None

    def _runs_free(self, phase: str) -> bool:
        return phase == "closed_loop" or (phase == "online" and self.online_input == "predicted")

    def _plan(self, pairs: Pairs) -> Plan:
        rows = len(pairs.inputs)
        horizon = max(1, min(self.horizon or rows, rows))
        return Plan(np.arange(min(pairs.washout, rows), rows, horizon), horizon)

    def _run(
        self, model: SeriesModel, phase: str, segments: Sequence[Segment], spread: bool
    ) -> tuple[list[Prediction], SeriesModel]:
        """In place of a standard deviation, each prediction has its quantiles, on a last axis."""
        levels, answers = self._levels, []
        if phase != "closed_loop":
            found, moved = super()._run(model, phase, segments, spread)
            for segment, (values, spreads) in zip(segments, found, strict=True):
                state = segment.states[0] if segment.states else model.first.start()
                floors = model.first.floors(state, segment.pairs)[..., None]
                quantiles = values[..., None] + spreads[..., None] * levels.scores
                answers.append((values, np.maximum(quantiles, floors)))
            return answers, moved
        runs, model = model.backtest(segments, [self._plan(s.pairs) for s in segments], levels.all)
        for segment, own in zip(segments, runs, strict=True):
            values = np.full((len(segment.pairs.targets), *own.shape[2:]), np.nan)
            scored = values[segment.pairs.washout :]
            scored[:] = own.reshape(-1, *own.shape[2:])[: len(scored)]
            answers.append((values[..., 0], values[..., 1:]))
        return answers, model

    def _uncertainty(self, values: np.ndarray, spread: np.ndarray) -> dict[str, Any]:
        return self._levels.columns(values, spread)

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
            plans.append(Plan(first + np.arange(count) * rows // count, length))
        found = zip(segments, plans, model.backtest(segments, plans)[0], strict=True)
        targets = len(data.target_names)
        return [
            Backtest(s.recording, plan.origins, runs[..., :targets, 0]) for s, plan, runs in found
        ]

    def _references(
        self, model: SeriesModel, phase: str, segment: Segment
    ) -> tuple[np.ndarray, np.ndarray]:
        pairs, start = segment.pairs, segment.recording.start
        assert pairs.carried is not None
        rows = np.arange(len(pairs.inputs))
        if phase == "closed_loop":
            horizon = self._plan(pairs).horizon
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
            keys: dict[str, Any] = {"limit": self.valid_threshold, "orbit": data and data.orbit}
            own["valid_time"] = partial(metrics.valid_time, step=unit, **keys)
            own["still_valid"] = partial(metrics.still_valid, **keys)
        own |= {"mase": panel.mase, "wape": panel.wape, "bias": panel.bias}
        own["pinball"] = partial(panel.pinball, level=self.level)
        return own

    def score(
        self,
        model: SeriesModel,
        phase: str,
        rows: SeriesPredictions,
        data: Sequence[Series],
        **others: SeriesPredictions,
    ) -> Scores:
        rows = replace(rows, naive_errors=model.naive_errors)
        return super().score(model, phase, rows, data, **others)

    def baselines(
        self, model: SeriesModel, phase: str, rows: SeriesPredictions, data: Sequence[Series]
    ) -> dict[str, SeriesPredictions]:
        naive = super().baselines(model, phase, rows, data)
        # New rows for a saved model come without the season before them.
        if (len(data) > 1 or phase == "train") and (season := self._season(data[0])):
            ahead = rows.step - rows.origin if phase == "closed_loop" else self.lead
            seasonal = panel.last_season(rows, data, season, ahead)
            naive["seasonal_baseline"] = replace(rows, prediction=seasonal)
        return naive

    def forecast(self, model: SeriesModel, data: Series) -> FutureForecast:
        assert self.horizon
        return future.forecast(model, data, self.horizon, self._levels)

    def review(self, model: SeriesModel, data: Series) -> dict[str, Scores]:
        notes.note_outliers(model, data, self.segments(model, data))
        rows = future.delivered(model, data, self.horizon, self._levels) if self.horizon else None
        return (
            {} if rows is None else {"closed_loop": self.score(model, "closed_loop", rows, [data])}
        )

    def conclude(self, run: SeriesRun, model: SeriesModel) -> Conclusion:
        """Give closed loops their intervals; for a table, refit on all rows and forecast."""
        data, predictions, whole = run.data, dict(run.predictions), run.train
        if forecasts_on := bool(self.horizon and data.layout):
            whole = run.trainer.split.rejoined(data)
            model = run.trainer.fit(whole)
        if self._is_direct:
            notes.note_outliers(model, whole, self.segments(replace(model, checkpoints={}), whole))
        elif forecasts_on or "closed_loop" in predictions:
            errors = later = self._validation_errors(run)
            if "closed_loop" in predictions:
                given = predictions["closed_loop"], errors, run.trained, self._levels
                predictions["closed_loop"], later = margins.with_intervals(*given)
            # A model that was not refitted stands before the later errors.
            model = margins.with_margins(model, errors | later if forecasts_on else errors)
        plot_data = {"spatial": np.array(True)} if data.spatial else {}
        if data.lyapunov_per_step:
            plot_data["lyapunov_per_step"] = np.array(data.lyapunov_per_step)
        if "closed_loop" in predictions and data.layout:
            plot_data |= self._judge(run, predictions["closed_loop"])
        ahead = self.forecast(model, whole) if forecasts_on else None
        return Conclusion(predictions, model, ahead, plot_data)

    def _validation_errors(self, run: SeriesRun) -> dict[str, margins.Errors]:
        horizon = self.horizon or max(map(len, run.test.recordings))
        rehearse = partial(self.backtests, horizon=horizon, most=_ORIGINS, steps=_STEPS)
        try:
            backtests = run.trainer.validate(run.train, rehearse).predictions
        except ConfigError:  # too little data to hold any out
            backtests = []
        backtests = backtests or margins.naive_backtests(run.train, horizon, _ORIGINS)
        return margins.errors_by_id(backtests, run.trained, horizon)

    def _judge(self, run: SeriesRun, rows: SeriesPredictions) -> dict[str, np.ndarray]:
        """Warn of a backtest that lost to a baseline. Of several series, tabulate the scores."""
        rows = replace(rows, naive_errors=run.trained.naive_errors)
        naive = self.baselines(run.trained, "closed_loop", rows, [run.train, run.test])
        notes.note_losses(rows, {self.baseline_names[key]: own for key, own in naive.items()})
        table = panel.series_table(rows, naive)
        return {SERIES_SCORES + name: column for name, column in table.items() if len(column) > 1}
