"""What a user should be told of a forecast, in one line for each kind of trouble."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from rcx.data.base import Series
from rcx.models.series import Segment, SeriesModel
from rcx.record import SeriesPredictions
from rcx.tasks import metrics, panel

log = logging.getLogger("rcx")
_NAMED = 3
_CLEARLY = 1.02  # times a baseline's error


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(names[:_NAMED]) + more


def note_outliers(model: SeriesModel, data: Series, segments: Sequence[Segment]) -> None:
    """Name the targets that the model discounts as it reads `segments`, the wildest first."""
    found = []
    for (recording, *_), wild in zip(segments, model.outliers(segments), strict=True):
        places = np.argwhere(wild[:, : len(data.target_names)]).tolist()
        found += [(wild[row, channel], recording, row, channel) for row, channel in places]
    if not found:
        return
    names = []
    for _, recording, row, channel in sorted(found, key=lambda each: -each[0])[:_NAMED]:
        when = f"step {recording.start + row}"
        if data.clock and recording.times is not None:
            when = data.clock.text(recording.times[row : row + 1])[0]
        whose = f" of {recording.id!r}" if recording.id else ""
        value = recording.targets[row, channel]
        names.append(f"{data.target_names[channel]}{whose} at {when} ({value:,.6g})")
    log.info(
        "Discounted as far from what was expected: %s. A shift that lasts is followed.",
        listed(names + [""] * (len(found) - len(names))),
    )


def note_losses(rows: SeriesPredictions, naive: Mapping[str, SeriesPredictions]) -> None:
    """Say so if the backtest lost to the best of the `naive` forecasts, which are by name."""
    sporadic = np.mean(rows.truth == 0) > 0.1  # always saying 0 would have the least absolute error
    for label, measure in [("MASE", panel.mase), ("RMSE", metrics.rmse)][int(sporadic) :]:
        errors = {name: metrics.measured({"": measure}, own)[""] for name, own in naive.items()}
        if (ours := metrics.measured({"": measure}, rows)[""]) is not None:
            best = min(errors, key=errors.__getitem__)
            if ours > _CLEARLY * errors[best] + 1e-9:
                log.warning(
                    "The backtest is worse than repeating the %s: %s %.3g against %.3g. Trust "
                    "this forecast no more than that one.",
                    *(best, label, ours, errors[best]),
                )
            return
