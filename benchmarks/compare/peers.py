"""statsforecast's forecasts from rolling origins, kept on disk since they are slow."""

import hashlib
import warnings
from pathlib import Path

import numpy as np

NAMES = ("AutoETS", "AutoARIMA", "AutoTheta")
LONGEST_SEASON = 24  # AutoETS fits none longer; statsforecast offers MSTL for those
HISTORY, SEASONS = 1000, 5  # a peer reads so many recent rows, or seasons if that is more
REFITTED = 400  # up to so many rows, a peer is fitted afresh at every origin


def forecasts(values, horizon, windows, season, cache):
    """By peer, (windows, horizon) forecasts of the last `windows` horizons of `values`."""
    asked = np.append(values, [horizon, windows, season, HISTORY, SEASONS, REFITTED])
    path = Path(cache, hashlib.sha256(asked.tobytes()).hexdigest()[:20] + ".npz")
    if not path.exists():
        origins = len(values) - horizon * np.arange(windows, 0, -1)
        pasts = [values[:origin][-max(HISTORY, SEASONS * season) :] for origin in origins]
        with warnings.catch_warnings(action="ignore"):
            found = {name: _rolled(_model(name, season), pasts, horizon) for name in NAMES}
        np.savez(path, **found)
    return dict(np.load(path))


def _model(name, season):
    from statsforecast import models

    # As in R's auto.arima, the orders are searched by conditional sums of squares.
    options = {"approximation": True} if name == "AutoARIMA" else {}
    if season <= LONGEST_SEASON:
        return getattr(models, name)(season_length=season, **options)
    options |= {"model": "ZZN"} if name == "AutoETS" else {}
    return models.MSTL(season, trend_forecaster=getattr(models, name)(**options))


def _rolled(model, pasts, horizon):
    if len(pasts[-1]) <= REFITTED:
        return np.array([model.forecast(past, horizon)["mean"] for past in pasts])
    model.fit(pasts[0])
    return np.array([model.forward(past, horizon)["mean"] for past in pasts])
