"""Untouched runs beside statsforecast, from the same origins."""

import numpy as np
from platformdirs import user_cache_path

import rcx
from benchmarks.compare import peers, series
from rcx import config

REPORTED = 0  # the seed of the generated series; the defaults were designed on others
CACHE = user_cache_path("rcx") / "compare"


def report(folder):
    """Print a table of the real series in `folder`, and one of generated series."""
    suites = {"real": series.real(folder), "generated": series.generated(_cache(), REPORTED)}
    ratios = []
    for name, cases in suites.items():
        heading(
            name, "rows", "horizon", "origins", "rcx", *peers.NAMES, "seasonal naive", "coverage"
        )
        errors, inside, judged = zip(*map(_compare, cases), strict=True)
        ratios.append([[ours / other for other in others] for ours, *others in errors])
        row("rcx's error over theirs", *[""] * 4, *_geometric(ratios[-1]), _share(inside, judged))
    heading("over all series", *peers.NAMES, "seasonal naive")
    row("geometric mean", *_geometric(np.concatenate(ratios)))
    row("median", *(f"{ratio:.2f}" for ratio in np.median(np.concatenate(ratios), axis=0)))


def _compare(case):
    """Print a row; returns each method's error, then rcx's values covered and judged."""
    (recording,) = config.load({"data": case.data}).data.load().recordings
    values, windows = recording.targets[:, 0], case.windows(len(recording))
    tested = windows * case.horizon
    truth = recording.truth[-tested:, 0].reshape(windows, -1)
    others = peers.forecasts(values, case.horizon, windows, case.season, _cache())
    origins = len(values) - tested + case.horizon * np.arange(windows)
    naive = values[origins[:, None] - case.season + np.arange(case.horizon) % case.season]

    scores = _backtest(case, {"split.test": tested})
    ours, coverage = scores["mae"], scores["coverage"]
    errors = [ours, *(np.nanmean(np.abs(f - truth)) for f in (*others.values(), naive))]
    cells = [f"**{error:#.3g}**" if error == min(errors) else f"{error:#.3g}" for error in errors]
    row(case.name, f"{len(values):,}", case.horizon, windows, *cells, f"{coverage:.0%}")
    judged = np.isfinite(truth).sum()
    return errors, coverage * judged, judged


def _backtest(case, keys):
    tree = {
        "data": case.data,
        "task": {"horizon": case.horizon},
        "phases": ["train", "closed_loop"],
    }
    metrics = rcx.run(tree, keys).metrics
    if metrics["status"] != "ok":
        raise RuntimeError(f"{case.name}: {metrics['message']}")
    return metrics["phases"]["closed_loop"]


def _cache():
    CACHE.mkdir(parents=True, exist_ok=True)
    return CACHE


def _geometric(ratios):
    return [f"{ratio:.2f}" for ratio in np.exp(np.log(ratios).mean(axis=0))]


def _share(parts, wholes):
    return f"{sum(parts) / sum(wholes):.1%}"


def heading(*names):
    print()
    row(*names)
    row("---", *["---:"] * (len(names) - 1))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
