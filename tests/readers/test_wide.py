import numpy as np
import pandas as pd
import pytest

from rcx.data.table import Table
from rcx.errors import DataError

VALUES = np.round(np.random.default_rng(0).uniform(10, 99, (3, 24)), 1)
IDS = ["north", "south", "west"]
MONTHS = pd.date_range("2020-01-01", periods=24, freq="MS")
YEARS = np.arange(1990, 2014)


def wide(names, **ids):
    return pd.concat(
        [pd.DataFrame(ids or {"shop": IDS}), pd.DataFrame(VALUES, columns=names)], axis=1
    )


def series(data):
    return {recording.id: recording.targets[:, 0].tolist() for recording in data.recordings}


PREAMBLE = '"Source","Indicators",\n\n"Updated","2024-01-25",\n\n'
TABLES = {
    "M4": (wide([f"V{i}" for i in range(2, 26)], V1=IDS), None),
    "M5": (wide([f"d_{i}" for i in range(1, 25)], id=IDS, state="CA"), np.arange(1, 25)),
    "World Bank": (
        PREAMBLE + wide(YEARS, name=IDS, what="People").to_csv(index=False, quoting=1),
        YEARS,
    ),
    "DataBank": (wide([f"{year} [YR{year}]" for year in YEARS]), YEARS),
    "totals": (wide(YEARS).assign(Total=9.5), YEARS),
    "dates": (wide(MONTHS.date), MONTHS),
    "months": (wide(MONTHS.strftime("%b %Y")), MONTHS),
    "no names": (wide(YEARS).to_csv(index=False, header=False), None),
}


@pytest.mark.parametrize("name", TABLES)
def test_each_row_is_a_series(load, name):
    content, times = TABLES[name]
    data = load(content)
    assert series(data) == dict(zip(IDS, VALUES.tolist(), strict=True))
    assert np.array_equal(data.recordings[0].times, times)
    assert load(content, targets="sales").target_names == ("sales",)


def test_a_wide_dataframe_and_workbook_are_read_alike(tmp_path):
    wide(MONTHS).to_excel(tmp_path / "a.xlsx", index=False)
    source = Table(path=tmp_path / "a.xlsx")
    for data in source.load(), source.load(wide(MONTHS).set_index("shop")):
        assert series(data) == dict(zip(IDS, VALUES.tolist(), strict=True))
        assert np.array_equal(data.recordings[0].times, MONTHS)


def test_empty_cells_at_a_rows_ends_only_pad_it(load):
    frame = wide(YEARS)
    frame.iloc[0, 1:4] = frame.iloc[1, -2:] = frame.iloc[2, 1:] = np.nan
    north, south = load(frame).recordings
    assert (north.times[0], len(north), south.times[-1], len(south)) == (1993, 21, 2011, 22)


def test_lines_may_differ_in_length_and_the_test_file_is_wide_too(load, tmp_path):
    lines = [[id, *VALUES[row, : 5 + 8 * row]] for row, id in enumerate(IDS)]
    (tmp_path / "test.csv").write_text("north,1,2\nwest,3,4\n")
    text = "\n".join(",".join(map(str, line)) for line in lines)
    data = load(text, test_path=tmp_path / "test.csv")
    assert series(data) == {id: values for id, *values in lines}
    assert {r.id: r.targets[:, 0].tolist() for r in data.test} == {"north": [1, 2], "west": [3, 4]}


def test_years_by_months_are_one_series(load):
    frame = pd.DataFrame(VALUES[0].reshape(2, 12), columns=MONTHS[:12].strftime("%b"))
    (recording,) = load(frame.assign(Year=[2020, 2021])).recordings
    assert recording.targets[:, 0].tolist() == VALUES[0].tolist()
    assert np.array_equal(recording.times, MONTHS)


def test_several_columns_may_tell_the_rows_apart(load):
    frame = wide(YEARS, lat=[1.5, 2.5, 3.5], province=["", "", "east"], country=["a", "b", "b"])
    assert list(series(load(frame))) == ["- / a", "- / b", "east / b"]


@pytest.mark.parametrize("word", ["x", ""])
def test_numbered_columns_may_be_channels(load, word):
    frame = wide([f"{word}{400 + 2 * i}" for i in range(24)])
    with pytest.raises(DataError, match=r"data\.wide=true.*data\.wide=false"):
        load(frame)
    assert list(series(load(frame, wide=True))) == IDS
    for keys in {"wide": False}, {"targets": "*[0-9]"}:
        assert np.array_equal(load(frame, **keys).recordings[0].targets, VALUES)
    spectra = wide(YEARS, time=[0.0, 0.5, 1.0])
    assert np.array_equal(load(spectra).recordings[0].targets, VALUES)


@pytest.mark.parametrize(
    ("frequency", "step"), [("yearly", "YS"), ("10_minutes", "10min"), ("hourly", "h")]
)
def test_monash_series_are_dated_from_their_starts(load, frequency, step):
    head = "# A comment\n@attribute name string\n@attribute start date\n"
    rows = "T1:1990-01-01 00-00-00:1,?,3\nT2:1992-01-01 00-00-00:4,5\n"
    data = load(f"{head}@frequency {frequency}\n@data\n{rows}", "a.tsf", missing="carry")
    assert series(data) == {"T1": [1, 1, 3], "T2": [4, 5]}
    assert np.array_equal(data.recordings[1].times, pd.date_range("1992", periods=2, freq=step))
