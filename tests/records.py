"""Records made by hand, so that tables and figures are tested apart from any model."""

import numpy as np

from rcx.record import ClassPredictions, FutureForecast, Record, SeriesPredictions


def wave(step, channels):
    return np.sin(step[:, None] / 20 + np.arange(len(channels))) + 1


def series_rows(start, stop, *, error=0.1, horizon=1, channels=("y",), ids=("",), dated=False):
    """Predictions that are `error` too high for each step ahead, restarted every `horizon`."""
    step = np.tile(np.arange(start, stop), len(ids))
    origin = step - 1 - (step - start) % horizon
    truth = wave(step, channels)
    prediction = truth + error * (step - origin)[:, None]
    return SeriesPredictions(
        channels=list(channels),
        id=np.repeat(ids, stop - start),
        origin=origin,
        step=step,
        time=(np.datetime64("2020-01-01") + step).astype(str) if dated else None,
        truth=truth,
        prediction=prediction,
        low=prediction - 0.25,
        high=prediction + 0.25,
        baseline=wave(origin, channels),
    )


def scores(nrmse, naive=1.25):
    def block(value):
        return {"nrmse": value, "rmse": value / 2, "mae": value / 3, "r2": 1 - value**2}

    return block(nrmse) | {"coverage": 0.9, "baseline": block(naive)}


def forecast_record(train=250, test=750, horizon=None, **shape):
    end = train + test
    predictions = {
        "train": series_rows(1, train, error=0.001, **shape),
        "closed_loop": series_rows(
            train, end, error=0.5 / (horizon or test), horizon=horizon or test, **shape
        ),
        "online": series_rows(train, end, error=0.01, **shape),
    }
    future = None
    if horizon:
        future = series_rows(end, end + horizon, error=0.01, horizon=horizon, **shape)
        future.truth[:] = np.nan
        future = FutureForecast(future, "day", "shop" if "ids" in shape else None)
    phases = {"train": scores(0.001), "closed_loop": scores(0.71), "online": scores(0.017)}
    return Record(
        {"seed": 0, "data": {"kind": "sine"}, "task": {"kind": "forecast"}},
        {"format": 1, "status": "ok", "phases": phases, "seconds": {"total": 0.1}},
        predictions,
        future,
    )


def class_record(classes=("a", "b", "c"), count=60, images=True):
    """Every tenth sequence is taken for the next class."""
    label = np.arange(count) % len(classes)
    chosen = (label + (np.arange(count) % 10 == 0)) % len(classes)
    probabilities = 0.7 * np.eye(len(classes))[chosen] + 0.3 / len(classes)
    rows = ClassPredictions(list(classes), np.arange(count).astype(str), label, probabilities)
    worst = np.arange(0, count, 10)[:16]
    random = np.random.default_rng(0)
    plot_data = {
        "inputs": random.random((50, 8)),
        "states": random.uniform(-1, 1, (50, 20)),
        "borders": np.arange(5, 55, 5),
        "mistakes": worst,
        "mistake_values": random.random((len(worst), 5, 8)),
    }
    if images:
        plot_data["mistake_images"] = random.random((len(worst), 8, 5))
    block = {"accuracy": 0.9, "macro_f1": 0.9, "baseline": {"accuracy": 1 / 3, "macro_f1": 0.17}}
    return Record(
        {"seed": 0, "data": {"kind": "sequences"}, "task": {"kind": "classify"}},
        {"format": 1, "status": "ok", "phases": {"test": block, "online": block}, "seconds": {}},
        {"test": rows, "online": rows},
        plot_data=plot_data,
    )
