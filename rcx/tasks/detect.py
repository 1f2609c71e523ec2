"""Finding anomalies, with no labels."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Self, cast

import numpy as np
from pydantic import Field

from rcx.data.base import Recording, Series
from rcx.models.base import Blueprint
from rcx.models.predictor import Pairs
from rcx.models.series import SeriesModel
from rcx.record import AlarmPredictions, SeriesPredictions
from rcx.tasks.base import Conclusion, Phase
from rcx.tasks.metrics import Measures, Scores, about, measured, metric
from rcx.tasks.rows import concatenate
from rcx.tasks.series import SeriesRun, SeriesTask
from rcx.tasks.split import Split

if TYPE_CHECKING:
    from rcx.models.detector import DetectorModel

log = logging.getLogger("rcx")
_LISTED = 10


@metric(percent=3, of=AlarmPredictions, ranks=False)
def alarm_rate(rows: AlarmPredictions) -> float:
    """The share of rows at which any channel raises an alarm."""
    return rows.alarm.any(axis=1).sum() / (~np.isnan(rows.truth)).any(axis=1).sum()


def choose(search: Any) -> dict[str, Any]:
    """Without labels, trials could not be judged: many time scales serve every series."""
    keys: dict[str, Any] = {"reservoir.units": 50, "readout.include_inputs": True}
    if search.is_free("reservoir.leak_rate"):
        keys |= {"reservoir.leak_rate": 1.0, "reservoir.slowest_leak_rate": 0.03}
    return keys


class _EarlySplit(Split):
    def _sizes(self, total: int) -> tuple[int, int]:
        if self.train is None and self.test is None:
            # Of 160 rows the last fifth is judged, and so can validate a sweep.
            train = min(500, max(-(-total // 7), min(160, total // 2)))
            return self.replace(train=train)._sizes(total)
        return super()._sizes(total)


class Detect(SeriesTask):
    """A score and an alarm for each row and channel, from its past alone.

    It learns all along. The training rows, by default a seventh, from 160 to 500, raise no alarm.
    """

    kind: ClassVar[str] = "detect"
    phases: ClassVar[tuple[Phase, ...]] = ("train", "online")
    default_phases: ClassVar[tuple[Phase, ...]] = ("train", "online")
    prediction_type: ClassVar[type] = AlarmPredictions
    baseline_names: ClassVar[dict[str, str]] = {}
    tuner: ClassVar[str | None] = "rcx.tasks.detect:choose"
    adjustable: ClassVar[tuple[str, ...]] = ("threshold",)
    row_by_row: ClassVar[bool] = True

    threshold: float = Field(
        1.0,
        gt=0,
        description="The score that raises an alarm. At 1, a row is at the edge of what has been "
        "normal; at 2, twice as far out.",
    )

    def idle_keys(self) -> dict[str, str]:
        return dict.fromkeys(("scale", "washout"), "a detector finds its own")

    def idle_in(self, phases: Sequence[str]) -> dict[str, str]:
        keys = [f"reservoir.{key}" for key in ("feedback_scaling", "noise", "input_noise")]
        keys += ["reservoir.plasticity", "readout.increments", "readout.noise_std"]
        return super().idle_in(self.phases) | dict.fromkeys(keys, "the task is to detect")

    def splitter(self, split: Split) -> Split:
        return _EarlySplit(**dict(split))

    def settled(self, train: Series) -> Self:
        return self

    def pairs(self, recording: Recording) -> Pairs:
        truth, known = recording.truth, recording.known[: len(recording)]
        return Pairs(np.hstack([truth, recording.inputs, known]), truth)

    def train(self, blueprint: Blueprint, data: Series) -> SeriesModel:
        from rcx.models.detector import DetectorModel

        names = [*data.input_names, *data.known_names], data.target_names
        model = DetectorModel.untrained(blueprint, *names, self.threshold)
        return replace(model.watch(self.segments(model, data))[1], layout=data.layout)

    def apply(
        self,
        model: SeriesModel,
        phase: str,
        data: Series,
        *,
        intervals: bool = True,
        washout: bool = False,
    ) -> tuple[SeriesPredictions, SeriesModel]:
        detector = cast("DetectorModel", model)
        if phase == "train":
            detector = replace(detector, checkpoints={}, normals={})
        if detector.threshold != self.threshold:
            detector = replace(detector, threshold=self.threshold)
        segments, tables = self.segments(detector, data), []
        answers, detector = detector.watch(segments)
        for segment, (expected, score, alarm) in zip(segments, answers, strict=True):
            rows = self._tabulate(model, phase, data, segment, (expected, expected * np.nan), True)
            own: dict[str, Any] = vars(rows) | {"baseline": None, "warming": None}
            raised = (alarm * (phase != "train")).astype(np.int8)
            tables.append(AlarmPredictions(**own, score=score, alarm=raised))
        return concatenate(tables), detector

    def metrics(self, phase: str, data: Series | None = None) -> Measures:
        """The errors are those of the expected values, and rank a sweep of the reservoir."""
        return {
            name: measure
            for name, measure in super().metrics(phase, data).items()
            if name in ("nrmse", "mae", "alarm_rate") or not about(name).is_built_in
        }

    def score(
        self, model: SeriesModel, phase: str, rows: Any, data: Sequence[Series], **others: Any
    ) -> Scores:
        """Of the rows that were judged: before those, nothing could be expected either."""
        judged = replace(rows, truth=np.where(rows.score > 0, rows.truth, np.nan))
        return measured(self.metrics(phase), judged)

    def drive(self, model: SeriesModel, data: Series) -> np.ndarray:
        return cast("DetectorModel", model).drive(self.pairs(max(data.recordings, key=len)).inputs)

    def failure(self, predictions: SeriesPredictions) -> str | None:
        return "diverged: lower `spectral_radius`" if predictions.diverged.any() else None

    def conclude(self, run: SeriesRun, model: SeriesModel) -> Conclusion:
        from rcx.models.detector_kernels import UNSCORED

        normals = cast("DetectorModel", model).normals.values()
        if short := sum(own.watches["rows"].max() <= UNSCORED for own in normals):
            which = "The series is" if len(normals) == 1 else f"{short:,} series are"
            log.warning(f"{which} too short to judge: the first {UNSCORED} rows raise no alarm.")
        self.announce([*run.predictions.values()][-1])
        return Conclusion(run.predictions, model)

    def announce(self, rows: Any) -> None:
        raised = np.flatnonzero(rows.alarm.any(axis=1))
        when = rows.step if rows.time is None else rows.time
        places = [f"{when[row]} {rows.id[row]}".strip() for row in raised[-_LISTED:]]
        listed = ", ".join(["..."] * (len(raised) > _LISTED) + places)
        log.info(f"Alarms: {len(raised):,}, at {listed}." if places else "No alarm was raised.")
