"""What `rcx.run` hands to a pandas user."""

import numpy as np
import pandas as pd
import pytest

import rcx
from rcx.store import predictions

QUICK = {"task": {"horizon": 3}, "reservoir": {"kind": "esn", "units": 5}}


def table(index):
    return pd.DataFrame({"load": np.sin(np.arange(60) / 3)}, index[:60].rename("when"))


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2024-01-01", periods=63),
        pd.date_range("2020-01-01", periods=63, freq="MS"),
        pd.date_range("2024-03-29", periods=63, freq="h", tz="Europe/Paris"),
    ],
)
def test_a_forecast_goes_on_from_the_tables_dates(index):
    forecast = rcx.run(QUICK, table=table(index)).forecast
    assert list(forecast) == ["when", "load", "load_low", "load_high"]
    assert list(forecast["when"]) == list(index[60:])


def test_the_frames_hold_what_the_files_do(tmp_path):
    frame = table(pd.RangeIndex(1900, 1960)).rename_axis("year")
    result, path = rcx.run(QUICK, table=frame), tmp_path / "rows.csv"
    assert list(result.forecast["year"]) == [1960, 1961, 1962]
    assert list(result.forecast["load_high"]) == list(result.future.rows.high[:, 0])
    predictions.write(path, result.predictions)
    pd.testing.assert_frame_equal(
        result.frame(), pd.read_csv(path, dtype={"id": str}).fillna({"id": ""})
    )


def test_a_result_is_brief_and_says_why_it_has_no_forecast():
    result = rcx.run("sine_online", {"units": 20, "phases": ["train", "online"]})
    assert repr(result).startswith("<Result ok; train: NRMSE 0.") and len(repr(result)) < 120
    assert result.frame()["time"].isna().all()
    with pytest.raises(rcx.RcxError, match="horizon"):
        _ = result.forecast


@pytest.mark.parametrize("arguments", [[pd.DataFrame({"a": [1]})], ["sine_online", ["units=5"]]])
def test_misplaced_arguments_are_shown_their_places(arguments):
    with pytest.raises(rcx.RcxError, match="table=frame"):
        rcx.run(*arguments)
