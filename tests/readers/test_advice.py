"""`rcx init` gives the right table, at once or when the first remedy of its message is followed."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import rcx
from rcx.cli import main
from rcx.config import load

Y = np.round(100 + 10 * np.sin(np.arange(60) / 3), 2)
DAYS = pd.bdate_range("2024-01-02", periods=60)
MONTHS = pd.date_range("2015-01-01", periods=60, freq="MS")


def lines(form, times=DAYS):
    return [form.format(t=time, y=y, i=i) for i, (time, y) in enumerate(zip(times, Y, strict=True))]


DAILY = lines("{t:%Y-%m-%d},{y}")
NOTES = ["Record Length,6e1", "Interval,1e-3", ",", "Source,CH1", "Units,V", *[","] * 55]
FILES = {  # the lines, and whether a remedy is needed
    "comments": (
        [
            "# Gas",
            "#    decimal   monthly",
            *lines(" {t.year}  {t.month:2}   {y}", MONTHS),
        ],
        False,
    ),
    "month first": (["date,y", *lines("{t:%b}-1-{t.year},{y}", MONTHS)], False),
    "twin names": (["date,ok?,y,ok?", *lines("{t:%Y-%m-%d},N,{y},N")], False),
    "doubts in an unused column": (["date,n,y", *lines('{t:%Y-%m-%d},"lot 1,234",{y}')], False),
    "side notes": (
        [f"{n},,{i / 1000},{y}," for i, (n, y) in enumerate(zip(NOTES, Y, strict=True))],
        False,
    ),
    "logger": (
        [
            *("LabVIEW Measurement\t", "Date\t2024/01/05", "***End_of_Header***\t", "\t"),
            *("Channels\t2\t\t", "Samples\t60\t60\t", "***End_of_Header***\t\t\t"),
            *("X_Value\taccel\ty\tComment", *lines("\t-{y}\t{y}")),
        ],
        True,
    ),
    "more names than fields": (["date,y,remark", *DAILY], True),
    "more fields than names": (["y", *DAILY], True),
    "newest first, with a live row": (["date,y", "16:00,5", *DAILY[::-1]], True),
    "a repeated row": (["date,y", *DAILY, DAILY[-1]], True),
    "day or month": (["date,y", *lines("{t:%d/%m/%Y},{y}", MONTHS + pd.Timedelta("1D"))], True),
}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(name, *words):
    return main(["init", name, *words, "-o", "a.yaml", "--force"])


@pytest.mark.parametrize("name", FILES)
def test_the_table_is_right(name, tmp_path, capsys):
    rows, refused = FILES[name]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    assert init("a.csv") == 2 * refused
    if refused:
        said = capsys.readouterr().err.replace("duplicates to ", "duplicates=")
        assert init("a.csv", *shlex.split(re.search(r"data\.\w+=\S*\w'?", said)[0])) == 0
    (recording,) = load("a.yaml").data.load().recordings
    assert recording.truth[~np.isnan(recording.truth[:, -1]), -1].tolist() == Y.tolist()
    assert (recording.times is None) == (name == "logger")


def test_ignoring_the_times_never_runs_them_backwards(tmp_path):
    (tmp_path / "a.csv").write_text("\n".join(["date,y", "16:00,5", *DAILY[::-1]]))
    assert init("a.csv", "time=false") == 0
    assert load("a.yaml").data.load().recordings[0].targets[:, 0].tolist() == [*Y, 5]


def test_rows_out_of_order_are_not_advised_to_be_taken_as_they_come(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("\n".join(["date,y", *DAILY[30:], *DAILY[:28]]))
    assert init("a.csv", "missing=error") == 2
    assert "time=false" not in capsys.readouterr().err


@pytest.mark.parametrize(("mean", "policy"), [(1, "zero"), (30, "carry")])
def test_absent_rows_among_counts_may_be_zeros(capsys, mean, policy):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"day": pd.date_range("2024", periods=300), "y": random.poisson(mean, 300)}
    )
    frame[frame.y > 0].drop(index=[5, 9], errors="ignore").to_csv("a.csv", index=False)
    assert init("a.csv") == 0
    assert load("a.yaml").data.missing == policy
    assert ("zeros or unknown" in capsys.readouterr().out) == (policy == "zero")


def test_uneven_rows_are_binned():
    waits = np.random.default_rng(0).exponential(180, 200).astype(int) + 1
    frame = pd.DataFrame({"t": pd.to_datetime(waits.cumsum(), unit="s"), "y": waits / 7})
    frame[::-1].to_csv("a.csv", index=False)
    assert init("a.csv") == 0
    source = load("a.yaml").data
    assert (source.resample, source.missing) == ("5min", "carry")
    means = frame.resample("5min", on="t", closed="right", label="right").y.mean()
    np.testing.assert_allclose(source.load().recordings[0].truth[:, 0], means[:-1])


@pytest.mark.parametrize("odd", ["A\u00a0shop", "A\u200b shop", "A SHOP", "A shop."])
def test_an_odd_spelling_makes_no_new_series_and_a_point_is_a_gap(odd):
    frame = pd.concat(pd.DataFrame({"day": DAYS, "shop": s, "y": Y}) for s in ("A shop", "B shop"))
    frame = frame.astype(str)
    frame.iloc[7, 1], frame.iloc[9, 2] = odd, "."
    frame.to_csv("a.csv", index=False)
    assert init("a.csv") == 0
    found = load("a.yaml").data.load().recordings
    assert {r.id: int(np.isnan(r.truth).sum()) for r in found} == {"A shop": 1, "B shop": 0}


def test_an_arff_file_holds_labelled_sequences(tmp_path):
    head = [f"@attribute att{i} numeric" for i in range(15)] + ["@attribute kind {1,2}", "@data"]
    rows = [",".join(map(str, [*Y[i : i + 15], 1 + i % 2])) for i in range(20)]
    (tmp_path / "a.arff").write_text("\n".join(["@relation waves", *head, *rows]))
    assert init("a.arff") == 0
    data = load("a.yaml").data.load()
    assert data.values[:, 0, :, 0].tolist() == [Y[i : i + 15].tolist() for i in range(20)]
    assert (data.classes, data.labels.tolist()) == (["1", "2"], [0, 1] * 10)


def test_a_daily_pattern_keeps_to_local_time():
    hours = pd.date_range("2024-10-14", "2024-10-27 23:00", freq="h", tz="Europe/Berlin")
    noise = np.random.default_rng(0).normal(size=len(hours))
    load_ = 100 + 50 * hours.hour.isin(range(8, 17)) + noise
    pd.DataFrame({"t": hours.tz_localize(None), "y": load_}).to_csv("a.csv", index=False)
    small = {"data": "table", "task": {"horizon": 24, "seasons": [24]}, "reservoir": {"units": 20}}
    future = rcx.run(small, {"data.path": "a.csv", "timezone": "Europe/Berlin"}).forecast
    local = future.t.dt.tz_convert("Europe/Berlin").dt.hour
    assert local[future.y > 125].tolist() == list(range(8, 17))
