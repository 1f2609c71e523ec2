"""Untouched runs beside statsforecast, from the same origins; and what each part of them adds."""

from unittest import mock

import numpy as np
from platformdirs import user_cache_path

import rcx
from benchmarks.compare import peers, series
from rcx import config
from rcx.search.tuning import series as tuner

SEEDS = range(5)
REPORTED, DESIGNED = 0, 1  # the seeds of the generated series
CACHE = user_cache_path("rcx") / "compare"
# What each ablation states in the config, and what it changes in the tuner.
ABLATIONS = {
    "the filters": ({"trend": "none", "seasons": []}, {}),
    "the reservoir": ({"ridge": 1e12}, {}),
    "the power": ({"power": 1}, {}),
    "the average": ({"ensemble": 1}, {}),
    "the doubt": ({}, {"_DOUBT": 0.0, "_DOUBT_OF_FIXED_LEVEL": 0.0}),
    "the refinement": ({}, {"_refine": lambda *_: None}),
}


def report(folder):
    """Print a table of the real series in `folder`, and one of generated series."""
    suites = {"real": series.real(folder), "generated": series.generated(_cache(), REPORTED)}
    ratios = []
    for name, cases in suites.items():
        _heading(
            name, "rows", "horizon", "origins", "rcx", *peers.NAMES, "seasonal naive", "coverage"
        )
        errors, inside, judged = zip(*map(_compare, cases), strict=True)
        ratios.append([[ours / other for other in others] for ours, *others in errors])
        _row("rcx's error over theirs", *[""] * 4, *_geometric(ratios[-1]), _share(inside, judged))
    _heading("over all series", *peers.NAMES, "seasonal naive")
    _row("geometric mean", *_geometric(np.concatenate(ratios)))
    _row("median", *(f"{ratio:.2f}" for ratio in np.median(np.concatenate(ratios), axis=0)))


def _compare(case):
    """Print a row; returns each method's error, then rcx's values covered and judged."""
    (recording,) = config.load({"data": case.data}).data.load().recordings
    values, windows = recording.targets[:, 0], case.windows(len(recording))
    tested = windows * case.horizon
    truth = recording.truth[-tested:, 0].reshape(windows, -1)
    others = peers.forecasts(values, case.horizon, windows, case.season, _cache())
    origins = len(values) - tested + case.horizon * np.arange(windows)
    naive = values[origins[:, None] - case.season + np.arange(case.horizon) % case.season]

    runs = [_backtest(case, {"split.test": tested, "seed": seed}) for seed in SEEDS]
    ours, coverage = (np.median([run[name] for run in runs]) for name in ("mae", "coverage"))
    errors = [ours, *(np.nanmean(np.abs(f - truth)) for f in (*others.values(), naive))]
    cells = [f"**{error:#.3g}**" if error == min(errors) else f"{error:#.3g}" for error in errors]
    _row(case.name, f"{len(values):,}", case.horizon, windows, *cells, f"{coverage:.0%}")
    judged = np.isfinite(truth).sum()
    return errors, coverage * judged, judged


def ablate(folder):
    """Print how the error changes without each part. No value that `report` tests on is read."""
    changes, long = [], []
    for case in (*series.real(folder), *series.generated(_cache(), DESIGNED)):
        rows = len(config.load({"data": case.data}).data.load().recordings[0])
        tested = case.windows(rows) * case.horizon
        split = {"split.train": rows - 2 * tested, "split.test": tested}
        whole, own = _backtest(case, split)["mae"], []
        for keys, patches in ABLATIONS.values():
            with mock.patch.dict(vars(tuner), patches):
                own.append(_backtest(case, split | keys)["mae"] / whole)
        changes.append(own)
        long.append(rows > 1000)
    _heading("without", "up to 1,000 rows", "more rows", "worst", "best")
    for name, own in zip(ABLATIONS, np.transpose(changes), strict=True):
        means = (_geometric(own[np.equal(long, side), None])[0] for side in (False, True))
        _row(name, *means, f"{own.max():.3g}", f"{own.min():.2f}")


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


def _heading(*names):
    print()
    _row(*names)
    _row("---", *["---:"] * (len(names) - 1))


def _row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
