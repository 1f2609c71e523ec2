from dataclasses import asdict
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rcx.data.table import Table
from rcx.errors import DataError
from rcx.readers import weeks
from rcx.readers.clock import Clock
from rcx.readers.layout import Layout
from rcx.readers.spacing import find_clock


def table(times, **more):
    return pd.DataFrame({"time": times, "y": 1.5 + np.arange(len(times)), **more})


def ahead(data, count):
    return data.clock.ahead(data.recordings[-1].times[-1], count)[1].tolist()


def every(frequency, count=120, keep=lambda times: slice(None)):
    times = pd.date_range("2022-01-03", periods=count, freq=frequency)
    return times[keep(times)]


def opening(times):
    return (times.hour >= 9) & (times.hour < 17) & (times.day_of_week < 6)


@pytest.mark.parametrize(
    ("times", "periods"),
    [
        (every("D", keep=lambda t: t.day_of_week < 6), (6, 313.07)),
        (every("D", keep=lambda t: t.day_of_week.isin([0, 2, 4])), (3, 156.54)),
        (every("D", 200, keep=lambda t: t.day_of_week.isin([1, 4])), (2, 104.36)),
        (every("B") + pd.Timedelta("16h"), (5, 260.89)),
        (every("h", 1000, opening), (8, 48, 2504.57)),
        (every("h", 1000, lambda t: opening(t) & (t.day_of_week * t.hour < 65)), (44, 2295.86)),
        (every("h", 400, lambda t: t.hour.isin([8, 12, 18])), (3, 21, 1095.75)),
        (every("h", 400, lambda t: t.hour < 7) + pd.Timedelta("570min"), (7, 49, 2556.75)),
        (every("h", 400, lambda t: (t.hour > 21) | (t.hour < 6)), (8, 56, 2922)),
        (every("SMS"), (2, 24)),
        (every("SME"), (2, 24)),
        (every("D", 900, lambda t: t.day.isin([1, 11, 21])), (3, 36)),
        (pd.DatetimeIndex(map(pd.offsets.BDay().rollback, every("SME"))), (2, 24)),
        (pd.DatetimeIndex(map(pd.offsets.BDay().rollback, every("SMS"))), (2, 24)),
        (every("BME"), (12,)),
        (every("BMS"), (12,)),
        (every("BQE"), (4,)),
        (every("2D"), (3.5, 182.62)),
    ],
    ids=range(18),
)
@pytest.mark.parametrize("holiday", [False, True])
def test_a_forecast_has_only_the_slots_that_occur(load, times, periods, holiday):
    past = times[:-20].delete([12] * holiday)
    data = load(table(past), missing="carry" if holiday else "error")
    (recording,) = data.recordings
    assert np.array_equal(recording.times, times[:-20])
    assert np.isnan(recording.truth).sum() == holiday
    assert pd.to_datetime(ahead(data, 20)).tolist() == times[-20:].tolist()
    assert data.clock.periods == periods
    assert Layout(**data.layout).clock == data.clock


@pytest.mark.parametrize("count", [30, 340, 1000])
@pytest.mark.parametrize("unit", ["D", "h"])
def test_random_gaps_close_no_slot(unit, count):
    times, closed = every(unit, count).to_numpy("M8[us]"), 0
    for seed in range(50):
        kept = times[np.random.default_rng(seed).random(count) > 0.1]
        closed += bool(find_clock("t", [kept]).cycle)
    assert closed <= 1


def test_weekly_series_on_different_weekdays_stay_weekly():
    mondays = every("7D").delete(9).to_numpy("M8[us]")
    assert str(find_clock("t", [mondays, mondays + np.timedelta64(1, "D")])) == "every week"


def test_a_sparse_log_closes_no_slot():
    times = every("10min", 10_000)
    chance = np.where(times.hour > 5, 0.3, 0.03)
    kept = times[np.random.default_rng(0).random(len(times)) < chance].to_numpy("M8[us]")
    clock = find_clock("t", [kept])
    assert np.all(clock.apart(times.to_numpy("M8[us]")) == 1)


def test_a_row_in_a_closed_slot_is_off_the_clock():
    days = every("B").to_numpy("M8[us]")
    clock, friday = find_clock("t", [days]), days[4]
    assert clock.steps(friday, friday + np.arange(4).astype("m8[D]")).tolist() == [0, 0.5, 0.5, 1]


def test_stored_business_days_go_on_as_they_did():
    stored = {"name": "day", "unit": "business day", "step": 1, "day": 1, "utc": False}
    clock = Layout(columns=(), levels={}, clock=stored).clock
    assert ahead_of(clock, "2024-01-05T16") == ["2024-01-08T16:00:00", "2024-01-09T16:00:00"]
    assert Clock(**asdict(clock)) == clock


def ahead_of(clock, time):
    return clock.text(clock.following(np.datetime64(time, "us"), 2)).tolist()


@pytest.mark.parametrize("keep", [lambda t: slice(None), lambda t: t.hour > 5])
@pytest.mark.parametrize("drawn", [False, True])
def test_a_little_jitter_leaves_a_round_step(load, keep, drawn):
    hours = every("h", 330, keep)
    late = np.random.default_rng(0).integers(0, 9, len(hours)) if drawn else range(len(hours))
    data = load(table(hours + pd.to_timedelta(64 - 16 * (np.array(late) % 9), "s")))
    assert str(data.clock).startswith("every hour")
    assert len(data.recordings[0]) == len(hours)


def numbered(first, last, weeks_in):
    return [100 * y + w for y in range(first, last + 1) for w in range(1, weeks_in(y) + 1)]


@pytest.mark.parametrize(
    "numbers",
    [
        numbered(2018, 2022, lambda year: 52 + (year == 2020)),
        numbered(2012, 2017, lambda year: 52 + (year == 2014)),  # from Sundays, as in epidemiology
        numbered(2021, 2024, lambda year: 53),
        pd.date_range("2016-01-03", "2020-12-27", freq="W").strftime("%Y%U").astype(int).tolist(),
    ],
    ids=["ISO", "epi", "53", "%U"],
)
def test_week_numbers_go_on_into_the_next_year(load, numbers):
    past = np.array(numbers[:-55])
    data = load(table(past).rename(columns={"time": "yearweek"}))
    assert len(data.recordings[0]) == len(past)
    assert ahead(data, 55) == list(map(str, numbers[-55:]))
    parts = load(pd.DataFrame({"year": past // 100, "week": past % 100, "y": past / 7}))
    assert np.array_equal(parts.recordings[0].times, data.recordings[0].times)


@given(st.dates(date(1900, 1, 1), date(2100, 1, 1)))
@settings(max_examples=200)
def test_week_numbers_are_the_standard_librarys(day):
    year, week, _ = day.isocalendar()
    number = weeks.to_numbers(np.array([day], "M8[D]"), "week")
    assert number.tolist() == [100 * year + week]
    assert weeks.to_dates(number, "week").astype("M8[D]") == date.fromisocalendar(year, week, 1)


def zoned(end, offsets=False):
    hours = pd.date_range(end=end, periods=24 * 20, freq="h", tz="Europe/Berlin")
    return pd.DataFrame({"time": hours if offsets else hours.tz_localize(None), "y": hours.hour})


@pytest.mark.parametrize("offsets", [False, True])
@pytest.mark.parametrize(("end", "filled"), [("2024-10-28 23:00", 0), ("2024-04-01 23:00", 1)])
def test_local_seasons_give_every_day_24_rows(load, end, filled, offsets):
    data = load(zoned(end, offsets), timezone="Europe/Berlin", local_seasons=True)
    (recording,) = data.recordings
    hours = recording.truth[::-1, 0]
    assert np.isnan(hours).sum() == filled
    assert np.nanmax(np.abs(hours - (23 - np.arange(len(hours)) % 24))) == 0
    assert pd.Timestamp(ahead(data, 1)[0]).tz_convert("Europe/Berlin").hour == 0


@pytest.mark.parametrize(
    ("end", "steps"), [("2024-10-27 00:00", [0, 1, 1, 2]), ("2024-03-31 00:00", [0, 2, 3, 4])]
)
def test_a_forecast_across_a_change_of_the_clocks_has_each_real_hour(load, end, steps):
    data = load(zoned(end), timezone="Europe/Berlin", local_seasons=True)
    found, times = data.clock.ahead(data.recordings[0].times[-1], 4)
    assert found.tolist() == steps
    real = pd.date_range(end, periods=5, freq="h", tz="Europe/Berlin")[1:]
    assert pd.to_datetime(times).tolist() == real.tolist()


LOG = "t,y\n" + "".join(
    f"2024-01-01 10:{time},{y}\n"
    for time, y in [("00:00", 1), ("00:01", 2), ("04:59", 4), ("05:01", 8), ("19:00", 16)]
)
LOG += "2024-01-01 10:21:00,32\n"  # in a bin that is not yet full


@pytest.mark.parametrize(
    ("keys", "values"),
    [
        ({"missing": "carry"}, [1, 3, 8, 8, 16]),
        ({"missing": "carry", "duplicates": "last"}, [1, 4, 8, 8, 16]),
        ({"missing": "zero", "duplicates": "sum"}, [1, 6, 8, 0, 16]),
    ],
)
def test_a_bin_is_dated_by_its_end(load, keys, values):
    (recording,) = load(LOG, resample="5min", **keys).recordings
    assert recording.targets[:, 0].tolist() == values
    assert np.array_equal(
        recording.times, pd.date_range("2024-01-01 10:00", periods=5, freq="5min")
    )


@given(st.lists(st.integers(1, 900), min_size=3, max_size=30), st.sampled_from(["1min", "7min"]))
@settings(max_examples=30)
def test_no_value_moves_to_an_earlier_time(waits, bins):
    seconds = np.append(np.cumsum(waits), 360 + 420 * 70)  # the last ends a bin, from a Monday
    frame = pd.DataFrame({"t": pd.to_datetime(seconds, unit="s"), "y": seconds})
    source = Table(path="-", resample=bins, duplicates="last", missing="carry")
    (recording,) = source.load(frame).recordings
    assert np.all(recording.targets[:, 0] <= recording.times.astype("M8[s]").astype(int))
    assert recording.targets[-1, 0] == seconds[-1]


def test_plain_numbers_are_binned_by_a_plain_number(load):
    text = "t,y\n0.1,1\n0.3,3\n0.31,5\n0.9,7\n"
    assert load(text, resample=0.3).recordings[0].targets[:, 0].tolist() == [2, 5, 7]
    with pytest.raises(DataError, match="plain numbers"):
        load(text, resample="5min")


def test_zeros_are_scored_and_reach_the_files_end(load):
    rows = ["a,01,2,9", "a,03,1,8", "a,04,,8", "a,05,1,7", "b,02,3,5", "b,03,1,4"]
    text = "id,day,y,price\n" + "".join(f"{row[:2]}2024-01-{row[2:]}\n" for row in rows)
    a, b = load(text, id="id", targets="y", inputs="price", missing="zero").recordings
    assert (a.truth[:, 0].tolist(), a.inputs[:, 0].tolist()) == ([2, 0, 1, 0, 1], [9, 9, 8, 8, 7])
    assert (b.truth[:, 0].tolist(), b.inputs[:, 0].tolist()) == ([3, 1, 0, 0], [5, 4, 4, 4])


def test_months_saved_as_a_spreadsheets_day_numbers_are_dates(load):
    months = pd.date_range("2018-01-01", periods=24, freq="MS")
    serials = (months - pd.Timestamp("1899-12-30")).days
    data = load(pd.DataFrame({"Month": serials, "sales": np.arange(24.0) % 7}))
    assert list(data.target_names) == ["sales"] and str(data.clock) == "every month"
    assert np.array_equal(data.recordings[0].times, months.to_numpy())
    counted = load(pd.DataFrame({"sales": np.arange(24.0) % 7, "month": months.month}))
    assert counted.clock is None
