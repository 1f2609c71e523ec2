import io
import logging
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rcx.data.table import Table
from rcx.errors import DataError, RcxError

DAYS = pd.date_range("2024-01-05", periods=20)
SALES = np.round(1200 + 37.25 * np.arange(20) ** 1.5, 2)
ROWS = [f"{day:%Y-%m-%d},{value}" for day, value in zip(DAYS, SALES, strict=True)]
CLEAN = "\n".join(["Date,Sales", *ROWS, ""])


def respelt(form):
    return "Date,Sales\n" + "".join(f'"{d:{form}}",{v}\n' for d, v in zip(DAYS, SALES, strict=True))


def assert_clean(data):
    (recording,) = data.recordings
    assert recording.targets[:, 0].tolist() == SALES.tolist()
    assert data.clock.text(recording.times).tolist() == [f"{day:%Y-%m-%d}" for day in DAYS]


SAVED = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "thousands points": re.sub(r";(\d)", r";\1.", CLEAN.replace(",", ";").replace(".", ",")),
    "thousands commas": re.sub(r",(\d)(.*)", r',"\1,\2"', CLEAN),
    "names": CLEAN.replace("Date,Sales", " DATE , sales "),
    "title": "Sales, by day\nExported:,2024-02-01\n\n" + CLEAN,
    "comments": "# from the shop\n" + CLEAN.replace(ROWS[3], "# closed early\n" + ROWS[3]),
    "units": CLEAN.replace("Sales\n", "Sales\n,(EUR)\n"),
    "bare units": CLEAN.replace("Sales\n", "Sales\nTS,%\n,Avg\n"),
    "footer": CLEAN + "\nTotal,99999\nSource: the shop, 2024, and its till\n",
    "dated title": "January 2024,\nGenerated 2024-02-01,\n,\n" + CLEAN,
    "three rows of names": CLEAN.replace("Sales\n", "Sales\nTicker,Ticker\nDay,\n"),
    "joined files": CLEAN.replace(ROWS[9], "Date,Sales\n" + ROWS[9]),
    "unlabelled totals": CLEAN + f",{SALES.sum():.2f}\n",
    "quotes behind spaces": re.sub(",(.*)", r', "\1"', CLEAN),
    "dollars": re.sub(r",(\d)(.*)", r',"$\1,\2"', CLEAN),
    "euros": re.sub(r",(\d)(\d+)\.(.*)", ";\\1.\\2,\\3\u00a0€", CLEAN).replace("e,", "e;"),
    "currency codes": re.sub(r",(\d)", r",CHF \1", CLEAN),
    "percent": re.sub(r"(\d)\n", r"\1%\n", CLEAN),
    "a unit in each cell": re.sub(r"(\d)\n", r"\1 kWh\n", CLEAN),
    "empty rows": CLEAN.replace(ROWS[5], "\n,\n" + ROWS[5]) + ",\n\n",
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "some trailing commas": CLEAN.replace(ROWS[2], ROWS[2] + ",,"),
    "newest first": "\n".join(["Date,Sales", *ROWS[::-1]]),
    "unsorted": "\n".join(["Date,Sales", *ROWS[7:], *ROWS[:7]]),
    **{
        form: respelt(form)
        for form in (
            *("%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%B %d, %Y"),
            *("%d-%b-%y", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d 00:00:00+05:30", "%m/%d/%Y %I:%M %p"),
        )
    },
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_gives_the_clean_result(load, way):
    assert_clean(load(SAVED[way], targets="Sales"))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("$1,500|-$20|$(3)|($4)|$ -|7", [1500, -20, -3, -4, 0, 7]),
        ("1.5|(2.5)|3.5-|\u22124.5", [1.5, -2.5, -3.5, -4.5]),
        ("₹1,23,456|₹12,000", [123456, 12000]),
        ("12,5 %|0|-3,0 %", [12.5, 0, -3]),
        ("1,25 kg|1.000,5 kg", [1.25, 1000.5]),
        ("$1|€2|$3", "line 2.*one unit"),
        ("5%|6%|0.07", "line 4.*one unit"),
        ("5|6|7|8%", "line 5.*one unit"),
        ("1.5M|900K|2M", "line 2.*plain numbers"),
    ],
)
def test_amounts_are_read_if_they_share_their_unit(load, cells, values):
    text = "t\ty\n" + "".join(f"{t}\t{cell}\n" for t, cell in enumerate(cells.split("|")))
    if isinstance(values, str):
        with pytest.raises(DataError, match=values):
            load(text, targets="y")
    else:
        assert load(text).recordings[0].targets[:, 0].tolist() == values


@pytest.mark.parametrize("names", ["t,2.5%,50%,97.5%", "=a,b,c,d", "marker1,marker2,decay1,decay2"])
def test_names_that_resemble_values_stay_names(load, names):
    data = load(f"{names}\n0,1,2,3\n1,5,4,2\n2,0,1,1\n", time=False)
    assert ",".join(data.target_names) == names


MONTHS = pd.date_range("1949-01-01", "1970-12-01", freq="MS")
HOURS = pd.date_range("2024-01-13", periods=48, freq="h")
WEEKS = pd.date_range("2020-11-02", periods=20, freq="7D")
DUE = HOURS + pd.Timedelta("1h")


@pytest.mark.parametrize(
    ("names", "cells", "times"),
    [
        *(
            ("Month", MONTHS.strftime(f), MONTHS)
            for f in ("%b-%y", "%d/%m/%Y", "%m/%d/%y", "%Y.%m")
        ),
        ("Period", MONTHS.strftime("%Y%m"), MONTHS),
        ("Year,Month", MONTHS.strftime("%Y,%B"), MONTHS),
        ("Quarter", [f"{m.quarter}Q{m.year}" for m in MONTHS[::3]], MONTHS[::3]),
        ("Year,Week", WEEKS.strftime("%G,%V"), WEEKS),
        ("Date,Hour", [f"{h:%d.%m.%Y},{h.hour + 1}" for h in HOURS], DUE),
        ("Date,Time", [f"{h:%Y-%m-%d},{h.hour + 1:02}:00" for h in HOURS], DUE),
        ("year,month,day,hour", HOURS.strftime("%Y,%m,%d,%H"), HOURS),
        ("Date,Sunrise", [f"{d:%Y-%m-%d},07:{d.day:02}" for d in DAYS], DAYS),
        ("ts", [int(h.timestamp()) * 1000 for h in HOURS], HOURS),
        ("Zeit [s]", np.arange(20) / 2, np.arange(20) / 2),
        ("Jahr", range(1990, 2020), np.arange(1990, 2020)),
    ],
)
def test_the_time_is_found_and_is_no_target(load, names, cells, times):
    data = load(f"{names},y\n" + "".join(f"{cell},1.5\n" for cell in cells))
    assert data.target_names == ("y",)
    assert np.array_equal(data.recordings[0].times, times)


def test_a_countdown_does_not_turn_the_rows_round(load):
    data = load("left,y\n" + "".join(f"{40 - 2 * row},{row}.5\n" for row in range(20)))
    assert np.array_equal(data.recordings[0].targets[:, -1], np.arange(20) + 0.5)


def test_a_dataframes_odd_columns_do_not_stop_it():
    odd = {"band": pd.cut(SALES, 3), "mixed": [1, "a"] * 10, "tags": [[1, 2]] * 20, "none": None}
    table = Table(path="-", targets="Sales")
    assert_clean(table.load(pd.DataFrame({"Sales": SALES, **odd}, DAYS)))


def test_periods_in_parquet_are_dates(tmp_path):
    pd.DataFrame({"Date": DAYS.to_period(), "Sales": SALES}).to_parquet(tmp_path / "a.parquet")
    # In a new process, Arrow has not yet been told of pandas' types.
    code = "from rcx.data.table import Table; print(Table(path='a.parquet').load().recordings)"
    said = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert "2024-01-05" in said.stdout


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_binary_formats_give_the_clean_result(tmp_path, suffix):
    frame, path = pd.DataFrame({"Sales": SALES}, DAYS.rename("Date")), tmp_path / f"a.{suffix}"
    if suffix == "xlsx":
        frame.to_excel(path, startrow=2, startcol=1)
    else:
        frame.to_parquet(path)
    assert_clean(Table(path=path).load())


@pytest.mark.parametrize("header", ["", "# a b\n"])
def test_headerless_text_and_npy_keep_every_digit(load, header):
    values, text, binary = np.random.default_rng(0).normal(size=(9, 2)), io.BytesIO(), io.BytesIO()
    np.savetxt(text, values)
    np.save(binary, values)
    for data in load(header.encode() + text.getvalue()), load(binary.getvalue(), "a.npy"):
        assert np.array_equal(data.recordings[0].targets, values)


def test_an_array_is_read_as_its_npy_file_is():
    values, table = np.random.default_rng(0).normal(size=(9, 2)), Table(path="-", inputs="column1")
    (recording,) = table.load(values).recordings
    assert np.array_equal(np.hstack([recording.inputs, recording.targets]), values)


@pytest.mark.parametrize(
    ("inputs", "found"),
    [
        ("v*", ["v2", "V10"]),
        (["V10", "*"], ["V10", "v2", "u*", "u [V]"]),
        ("u*", ["u*"]),
        ("* [V]", ["u [V]"]),
        ("v[0-9]", ["v2"]),
    ],
)
def test_a_pattern_stands_for_the_columns_that_have_no_other_role(load, inputs, found):
    text = "time,v2,V10,volume,u*,u [V]\n0,1,2,3,4,5\n1,5,4,3,2,1\n"
    assert load(text, targets="volume", inputs=inputs).input_names == found
    with pytest.raises(DataError, match=r"no column 'w\*'"):
        load(text, inputs="w*")


def test_a_forged_npy_header_is_refused(load):
    file = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**12, 3)}
    np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(DataError, match=r"not a whole \.npy"):
        load(file.getvalue() + bytes(64), "a.npy")


@pytest.mark.parametrize(
    ("text", "message", "keys"),
    [
        ("d,y\n01/02/2024,1\n02/02/2024,2\n", "line 2, column 'd'.*day_first", {"day_first": True}),
        (CLEAN + ROWS[-1], "line 22, column 'Date'.*line 21.*duplicates", {"duplicates": "mean"}),
        ("a,b\n1,2,3\n4,5,6\n", "line 2, column 3.*data.names", {"names": ("a", "b", "c")}),
        ("y\n?0.2\n1\n2\n3\n", "line 2, column 'y'.*unreadable", {"unreadable": "missing"}),
        ("a,y\n1,5\n2,inf\n3,7\n", "line 3, column 'y'.*unreadable", {"unreadable": "missing"}),
        ("a;b\n1.234;1\n2.500;2\n", "line 2, column 'a'.*data.decimal", {"decimal": "comma"}),
        ("a,b\n1,2\n\n3,\n5,6\n", "line 4, column 'b'.*missing=carry", {}),
        ('y\n1\n""\n3\n', "line 3, column 'y'.*missing=carry", {}),
        ('a,n\n1,"x\ny"\n,z\n4,z\n', "line 4, column 'a'", {}),
        (CLEAN.replace(ROWS[4] + "\n", ""), "line 6.*1 time absent.*missing=carry", {}),
        ("t,y\n0,1\n1,2\n2,2\n3,1\n4,5\n4.5,3\n", "line 7.*time=false", {"time": False}),
        ("é\n1\n2\n".encode("cp1252"), "data.encoding", {"encoding": "cp1252"}),
    ],
)
def test_what_is_ambiguous_names_its_place_and_the_key_that_settles_it(load, text, message, keys):
    with pytest.raises(DataError, match=message):
        load(text)
    assert np.isfinite(load(text, missing="carry", **keys).recordings[0].targets).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b,c\n1,2,3\n4,6\n7,8,9\n1,1,1\n", "line 3.*2 fields"),
        ('a,b\n1,x\n2,x\n3,"y\n4,z\n', "line 4: a quote is never closed"),
        ("a,b\n#DIV/0!,1\n2,2\n3,3\n", "line 2, column 'a'"),
        ("a,b\n", "no rows"),
        (",".join(map(str, SALES)), "for each time"),
        ("", "no rows"),
        (CLEAN.replace("2024-01-24", "2204-01-24"), "line 21.*too many"),
        (CLEAN.replace("2024-01-09", "2024-13-09"), "line 6.*not a time"),
    ],
)
def test_a_broken_file_is_refused(load, text, message):
    with pytest.raises(DataError, match=message):
        load(text, missing="carry")


@pytest.mark.parametrize(
    ("times", "following", "periods"),
    [
        ("2023-11-30 2023-12-31 2024-01-31", "2024-02-29 2024-03-31", (12,)),
        ("2023-10-30 2023-11-30 2023-12-30 2024-01-30", "2024-02-29 2024-03-30", (12,)),
        ("2023-02 2023-03 2023-04", "2023-05-01 2023-06-01", (12,)),
        ("2023Q3 2023Q4 2024Q1", "2024-04-01 2024-07-01", (4,)),
        ("2021-12-31 2022-12-31 2023-12-31", "2024-12-31 2025-12-31", ()),
        ("1998 1999 2000", "2001 2002", ()),
        ("0.1 0.2 0.3", "0.4 0.5", ()),
        ("2023-W51 2023-W52 2024-W01", "2024-01-08 2024-01-15", (52.18,)),
        ("2024-01-01 2024-01-29 2024-02-26 2024-03-25", "2024-04-22 2024-05-20", (13.04,)),
        (
            " ".join(pd.bdate_range("2024-01-01", "2024-01-18").astype(str)),
            "2024-01-19 2024-01-22",
            (5, 260.89),
        ),
        (
            "2024-03-30T00:00+01:00 2024-03-31T00:00+01:00 2024-04-01T00:00+02:00",
            "2024-04-02 2024-04-03",
            (7, 365.25),
        ),
        (
            "2024-10-27T01:00+02:00 2024-10-27T02:00+02:00 2024-10-27T02:00+01:00",
            "2024-10-27T02:00:00Z 2024-10-27T03:00:00Z",
            (24, 168, 8766),
        ),
    ],
)
def test_the_clock_goes_on_as_the_calendar_does(load, times, following, periods):
    data = load("time,y\n" + "".join(f"{time},1.5\n" for time in times.split()))
    clock, last = data.clock, data.recordings[0].times[-1]
    assert clock.text(clock.following(last, 2)).tolist() == following.split()
    assert clock.periods == periods


def test_local_hours_across_daylight_saving_need_their_zone(load):
    text = "t,y\n" + "".join(f"2024-10-27 0{h}:00,{y}\n" for y, h in enumerate([0, 1, 2, 2, 3]))
    with pytest.raises(DataError, match=r"data\.timezone"):
        load(text)
    (recording,) = load(text, timezone="Europe/Berlin").recordings
    assert recording.targets[:, 0].tolist() == [0, 1, 2, 3, 4]


GAPPY = "t,y,u\n1,,5\n2,10,6\n3,,7\n5,20,\n6,30,8\n7,,9\n8,,\n"


def test_carry_fills_from_the_past_marks_what_it_filled_and_counts_it(load, caplog):
    caplog.set_level(logging.INFO, "rcx")
    (recording,) = load(GAPPY, targets="y", known_inputs="u", missing="carry").recordings
    assert recording.times.tolist() == [2, 3, 4, 5, 6]
    assert recording.targets[:, 0].tolist() == [10, 10, 10, 20, 30]
    assert recording.filled[:, 0].tolist() == [False, True, True, False, False]
    assert recording.known[:, 0].tolist() == [6, 7, 7, 7, 8, 9]
    assert "3 empty cells and 1 absent time" in caplog.text
    assert "1 first row" in caplog.text


def test_skip_cuts_the_series_and_keeps_the_sample_index(load):
    pieces = load(GAPPY, targets="y", missing="skip").recordings
    assert [(p.start, p.targets[:, 0].tolist()) for p in pieces] == [(1, [10]), (4, [20, 30])]


def test_ids_stay_text_and_categories_are_one_hot(load):
    text = "id,t,y,sky\n007,1,1,Sun\nNA,1,5,rain\n007,2,2,rain\nNA,2,6,sun\n"
    data = load(text, id="id", targets="y", inputs="sky")
    assert data.input_names == ["sky=rain", "sky=sun"]
    assert {r.id: r.inputs.tolist() for r in data.recordings} == {
        "007": [[0, 1], [1, 0]],
        "NA": [[1, 0], [0, 1]],
    }


def test_ids_that_differ_in_case_are_two_if_they_share_a_time(load):
    text = "id,t,y\naB,1,5\n" + "".join(f"Ab,{t},1\n" for t in range(9))
    assert [recording.id for recording in load(text, id="id").recordings] == ["aB", "Ab"]


def test_test_data_comes_from_columns_or_from_files_matched_by_name(load, tmp_path):
    keys = {"targets": "y", "inputs": "u"}
    data = load("u,uv,y,yv\n1,2,3,4\n5,6,7,8\n", test_inputs="uv", test_targets="yv", **keys)
    (tmp_path / "b.csv").write_text("Y;U\n4;2\n8;6\n")
    paths = tmp_path / "data.csv", tmp_path / "b.csv"
    other = Table(path=paths, test_path=paths[1], **keys).load()
    for (test,) in data.test, other.test:
        assert (test.inputs.tolist(), test.targets.tolist()) == ([[2], [6]], [[4], [8]])
    assert [recording.id for recording in other.recordings] == ["data", "b"]


@given(st.lists(st.tuples(st.integers(0, len(CLEAN)), st.text('\n,;"-#/ 0e:Q\0', max_size=3))))
def test_damaged_text_is_read_or_refused(load, edits):
    text = CLEAN
    for place, inserted in edits:
        text = text[:place] + inserted + text[place + 2 :]
    try:
        data = load(text, missing="carry")
    except RcxError:
        return
    assert all(np.isfinite(recording.targets).all() for recording in data.recordings)


@pytest.mark.parametrize(
    ("name", "message", "keys", "rows", "first"),
    [
        ("airline-passengers.csv", None, {}, 144, 112),
        ("international-airline-passengers.csv", None, {}, 144, 112),
        ("monthly-sunspots.csv", None, {}, 2820, 58),
        ("santafe-laser.txt", None, {}, 10093, 86),
        ("gas-furnace.csv", None, {"targets": "CO2"}, 296, 53.8),
        ("ETTh1.csv", None, {"targets": "OT"}, 17420, 30.5310001373291),
        ("silverbox-SNLS80mV.csv", None, {"targets": "V2"}, 131072, 0.0093978),
        ("cascaded-tanks-dataBenchmark.csv", None, {"targets": "yEst"}, 1024, 5.205),
        ("daily-min-temperatures.csv", "absent", {"missing": "carry"}, 3652, 20.7),
        ("co2-weekly.csv", "line 8", {"missing": "carry"}, 2284, 316.1),
        ("pollution.csv", "line 2", {"missing": "carry", "targets": "pm2.5"}, 43800, 129),
        ("co2-mm-mlo.csv", "data.names", {"names": tuple("abcdefg"), "targets": "c"}, 820, 315.71),
        (
            "daily-minimum-temperatures-in-me.csv",
            "line 567",
            {"missing": "carry", "unreadable": "missing"},
            3652,
            20.7,
        ),
    ],
)
def test_published_files(real_data, name, message, keys, rows, first):
    path = real_data / "series" / name
    if message:
        with pytest.raises(DataError, match=message):
            Table(path=path).load()
    (recording,) = Table(path=path, **keys).load().recordings
    assert (len(recording), recording.targets[0, 0]) == (rows, first)
