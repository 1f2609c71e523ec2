import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from records import class_record, forecast_record, series_rows

from rcx.report import lines, style, traces
from rcx.report.figures import draw, excerpt, figures
from rcx.report.overlay import overlay
from rcx.tasks.metrics import nrmse
from rcx.tasks.rows import concatenate, take

pytestmark = pytest.mark.filterwarnings("error")
AWKWARD = ("$x$", "=1+1", "売上", r"$\bad{", "_<b>&")


def texts(figure):
    """The text of a figure as it is drawn."""
    svg = ElementTree.fromstring(style.render(figure, "svg"))
    return [node.text for node in svg.iter("{http://www.w3.org/2000/svg}text")]


def drawn(axes, label):
    return next(line for line in axes.lines if line.get_label() == label)


def test_each_phase_is_named_and_stands_beside_its_baseline():
    record = forecast_record()
    made = figures(record)
    assert list(made) == ["predictions"]
    frozen, online, error = made["predictions"].axes
    assert frozen.get_title("left") == "Closed loop, frozen: NRMSE 0.710 (last value 1.25)"
    assert online.get_title("left") == "Online, learning: NRMSE 0.0170 (last value 1.25)"
    rows = record.predictions["closed_loop"]
    assert np.array_equal(
        drawn(frozen, "closed loop").get_data(), [rows.step, rows.prediction[:, 0]]
    )
    assert np.array_equal(drawn(frozen, "last value").get_ydata(), rows.baseline[:, 0])
    assert drawn(frozen, "test starts").get_xdata()[0] == 250
    assert np.allclose(drawn(error, "online").get_ydata(), 0.01 / rows.truth.std())


def test_a_diverged_loop_leaves_the_truth_readable():
    record = forecast_record()
    record.metrics["status"] = "diverged"
    record.metrics["phases"]["closed_loop"]["nrmse"] = None
    prediction = record.predictions["closed_loop"].prediction
    prediction[100:200, 0] = (-1e3) ** np.arange(100)
    prediction[200:] = np.nan
    figure = figures(record)["predictions"]
    assert np.ptp(figure.axes[0].get_ylim()) < 7  # the truth spans 2
    assert figure.axes[-1].get_ylim()[1] < 1000
    assert {"diverged", "Closed loop, frozen: diverged at step 450"} < set(texts(figure))


def test_a_backtest_is_drawn_origin_by_origin_and_its_forecast_is_dated():
    record = forecast_record(test=60, horizon=12, dated=True)
    made = figures(record)
    assert list(made) == ["forecast", "predictions", "backtest"]
    runs = drawn(made["predictions"].axes[0], "closed loop").get_ydata()
    assert np.isnan(runs).sum() == 4
    error, coverage = made["backtest"].axes
    rows = record.predictions["closed_loop"]
    expected = 0.5 / 12 * np.arange(1, 13) / rows.truth.std()
    assert np.allclose(drawn(error, "closed loop").get_ydata(), expected)
    assert list(coverage.lines[0].get_ydata()[[0, 4, 6, 11]]) == [1, 1, 0, 0]
    dates = drawn(made["forecast"].axes[0], "forecast").get_xdata()
    assert list(dates.astype("datetime64[D]").astype(str)) == list(record.future.rows.time)


def test_a_diverged_origin_is_not_left_out_of_the_backtest():
    record = forecast_record(test=60, horizon=12)
    rows = record.predictions["closed_loop"]
    rows.prediction[2:12] = rows.low[2:12] = rows.high[2:12] = np.nan
    error, coverage = figures(record)["backtest"].axes
    assert drawn(error, "closed loop").get_ydata()[2] > error.get_ylim()[1]
    assert coverage.lines[0].get_ydata()[2] == 0.8


def test_a_backtest_that_diverged_says_so():
    record = forecast_record(test=60, horizon=12)
    record.predictions["closed_loop"].prediction[2:12] = np.nan
    record.metrics["phases"]["closed_loop"]["nrmse"] = None
    heading = [text.get_text() for text in figures(record)["backtest"].texts]
    assert heading == ["Closed loop from 5 origins", "diverged (last value 1.25)"]


def test_drawn_errors_are_averaged_over_channels_as_the_metric_is():
    rows = series_rows(0, 50, channels="ab")
    rows.prediction[:, 1] += 3
    rows.truth[:7, 0] = np.nan
    found = traces.errors(rows.truth, rows.prediction, traces.spread(rows.truth), np.zeros(50, int))
    assert found == pytest.approx([nrmse(rows)])


def test_a_diverged_classifier_is_not_drawn_as_choosing_the_first_class():
    record = class_record()
    record.predictions["test"].scores[:] = np.nan
    record.plot_data["states"] = np.float32([[3e38, -3e38, np.inf, np.nan]] * 50)
    made = figures(record)
    assert list(made) == ["states", "learning"]
    assert texts(made["states"])  # without a warning
    assert made["learning"].axes[0].lines[0].get_ydata()[-1] == 60


def test_the_states_are_labelled_by_the_sequences_that_they_show():
    record = class_record("abc")
    record.predictions["test"].label.sort()
    labels = figures(record)["states"].axes[0].get_xticklabels()
    assert "".join(text.get_text() for text in labels) == "aaaabbbccc"


@pytest.mark.parametrize("pattern", ["{} is first", "last comes {}", "it has {} in the middle"])
def test_long_names_can_be_told_apart(pattern):
    names = [pattern.replace(" ", " rather long ").format(n) for n in range(12)]
    axes = figures(class_record(names))["confusion"].axes[0]
    assert len({text.get_text() for text in axes.get_yticklabels()}) == 12


def test_the_series_tested_longest_is_drawn_first():
    record = forecast_record(30, 20, ids=["brief", "long"])
    for phase in "closed_loop", "online":
        record.predictions[phase] = take(record.predictions[phase], np.r_[:2, 20:40])
    assert figures(record)["predictions"].texts[0].get_text().startswith("long: one of 2 series")


def test_names_of_series_stay_text():
    made = figures(forecast_record(test=24, horizon=12, channels=AWKWARD, ids=("$a$",)))
    assert set(AWKWARD) < set(texts(made["forecast"]))
    assert style.render(made["predictions"], "pdf").startswith(b"%PDF")


@pytest.mark.parametrize("images", [True, False])
def test_classes_get_their_figures_and_their_names_stay_text(images):
    made = figures(class_record(AWKWARD, images=images))
    assert list(made) == ["confusion", "scores", "mistakes", "states", "learning"]
    assert set(AWKWARD) < set(texts(made["confusion"]))
    assert len(made["mistakes"].axes) == 6
    assert made["mistakes"].axes[0].get_title("left").startswith("$x$ taken for\n=1+1")
    assert made["mistakes"]._repr_png_().startswith(b"\x89PNG")


def test_confusion_has_a_row_for_each_true_class():
    shares = figures(class_record(("a", "b"), 20))["confusion"].axes[0].images[0].get_array()
    assert shares.tolist() == [[0.8, 0.2], [0.0, 1.0]]


def test_a_long_series_is_thinned_but_keeps_its_peaks():
    record = forecast_record(train=100_000, test=200_000)
    for phase in "closed_loop", "online":
        record.predictions[phase].truth[123_457] = 9.0
    made = figures(record)
    points = [len(line.get_xdata()) for f in made.values() for a in f.axes for line in a.lines]
    assert max(points) <= 20_000 * 1.3
    assert drawn(made["overview"].axes[0], "test data").get_ydata().max() == 9.0


def test_many_series_get_a_few_figures_that_say_so():
    made = figures(forecast_record(30, 8, horizon=4, ids=[f"s{n}" for n in range(20)]))
    assert list(made) == ["forecast", "predictions", "predictions_2", "predictions_3", "backtest"]
    assert "the 12 largest of 20" in made["forecast"].texts[0].get_text()


@pytest.mark.parametrize(
    ("plot_data", "channels", "name"),
    [
        ({"lyapunov_per_step": 0.01}, "x", "attractor"),
        ({"lyapunov_per_step": 0.01}, "xyz", "attractor"),
        ({"lyapunov_per_step": 0.01, "spatial": True}, "abcdefghijkl", "space_time"),
    ],
)
def test_dynamical_systems_get_their_own_figure(plot_data, channels, name):
    made = figures(replace(forecast_record(channels=channels), plot_data=plot_data))
    assert list(made) == ["predictions", name]
    assert "Truth" in texts(made[name])
    assert made["predictions"].axes[-1].get_xlabel().startswith("Lyapunov times")


def test_a_regression_shows_input_target_and_output():
    base, drive = forecast_record(), np.cos(np.arange(80.0))[:, None]
    record = replace(
        base,
        config={"task": {"kind": "regress"}},
        predictions={"train": series_rows(10, 100), "test": series_rows(0, 80)},
        plot_data={"drive": drive, "drive_names": np.array(["u"])},
    )
    inputs, outputs, _ = figures(record)["predictions"].axes
    assert np.array_equal(inputs.lines[0].get_ydata(), drive[:, 0])
    assert {line.get_label() for line in outputs.lines} == {"truth", "test", "training mean"}


@pytest.mark.parametrize("value", [0.0, 1e9, np.nan])
def test_one_constant_or_unknown_test_row_still_draws(value, tmp_path):
    record = forecast_record(train=3, test=1, horizon=1, dated=True)
    for rows in record.predictions.values():
        rows.truth[:] = rows.prediction[:] = value
    assert [path.name for path in draw(record, tmp_path)] == ["forecast.png", "predictions.png"]


def test_an_interval_is_named_by_its_level():
    record = forecast_record(horizon=12)
    record.config["task"]["level"] = 0.8
    drawn = figures(record)
    labels = {name: [text.get_text() for text in drawn[name].legends[0].texts] for name in drawn}
    assert "80% interval" in labels["predictions"] and "80% interval" in labels["forecast"]
    assert "80%" in labels["backtest"]


def test_the_training_phase_is_not_drawn_under_the_tests_inputs():
    record = replace(forecast_record(), plot_data={"drive": np.zeros((750, 1))})
    assert "drive" in excerpt(record, ["closed_loop"]).plot_data
    assert "drive" not in excerpt(record, ["train"]).plot_data


def test_a_series_that_started_afresh_is_drawn_from_there():
    again = concatenate([series_rows(300, 305), series_rows(1, 4)])
    drawn = figures(replace(forecast_record(), predictions={"online": again}))
    assert len(drawn["predictions"].axes[0].lines[0].get_xdata()) == 3


def test_runs_are_overlaid_only_on_the_same_data():
    one, other = forecast_record(), forecast_record()
    labels = [line.get_label() for line in overlay({"a": one, "b": other}).axes[0].lines]
    assert labels == ["truth", "a", "b"]
    other.predictions["closed_loop"].truth[5] += 1
    assert overlay({"a": one, "b": other}) is None
    assert overlay({"a": one, "b": class_record()}) is None
    recall = overlay({"a": class_record("ab", 20), "b": class_record("ab", 20)}).axes[0].lines[0]
    assert list(recall.get_xdata()) == [0.8, 1.0]


def test_drawing_needs_neither_pyplot_nor_the_maths_parser(tmp_path):
    script = (
        "import pathlib, sys, records, rcx.report.figures as figures, matplotlib.mathtext as maths;"
        "figures.draw(records.forecast_record(), pathlib.Path(sys.argv[1]));"
        "assert 'matplotlib.pyplot' not in sys.modules and maths.MathTextParser._parser is None"
    )
    subprocess.run(
        [sys.executable, "-c", script, tmp_path], check=True, cwd=Path(__file__).parents[1]
    )


@given(st.lists(st.floats(-9, 9) | st.just(np.nan), min_size=1, max_size=200), st.integers(1, 20))
def test_thinning_keeps_the_extremes(values, bins):
    values = np.array([*values, 0.0])
    kept = values[traces.extremes(values, bins)]
    assert len(kept) <= 2 * bins
    assert (np.nanmin(kept), np.nanmax(kept)) == (np.nanmin(values), np.nanmax(values))


def test_times_with_a_zone_stand_at_their_local_time():
    rows = replace(series_rows(0, 1), time=np.array(["2020-03-29T03:00:00+02:00"]))
    assert traces.Timeline("time")(rows)[0] == np.datetime64("2020-03-29T03:00")


@pytest.mark.filterwarnings("error")
def test_errors_that_are_all_zero_get_a_scale_without_a_warning():
    axes = style.canvas([1])[1][0, 0]
    axes.plot(np.zeros(5))
    lines.error_scale(axes, np.zeros(5))
    assert axes.get_yscale() == "log" and 0 < axes.get_ylim()[0] < axes.get_ylim()[1]
