import io
import sys
from dataclasses import replace

import numpy as np
import pytest

from rcx.report import style
from rcx.report.landscape import figures, landscape
from rcx.report.sweep import best_points
from rcx.search import table
from rcx.search.plan import Plan, size
from rcx.search.points import numbered
from rcx.search.table import Trial, TrialTable
from rcx.search.values import Range


def made(keys, scores, metric="nrmse", seeds=1):
    search = "grid" if all(isinstance(axis, list) for axis in keys.values()) else "random"
    points = size(keys) if search == "grid" else len(scores) // seeds
    plan = Plan(keys=keys, search=search, points=points, seeds=seeds, metric=metric, phase="test")
    found = TrialTable(plan)
    for (number, point), score in zip(next(numbered(found, 0)).items(), scores, strict=False):
        found.trials[number] = Trial(number, point, "diverged" if score is None else "ok", score)
    return found


def drawn(found):
    figure = landscape(found)
    assert style.render(figure, "svg")
    return figure


def marks(axes, label):
    (line,) = (line for line in axes.lines if line.get_label() == label)
    return line.get_xydata()


def test_a_huge_error_leaves_the_best_two_apart():
    (axes,) = drawn(
        made({"reservoir.leak_rate": [0.1, 0.2, 0.3, 0.4]}, [0.01, 0.02, 1e9, None])
    ).axes
    heights = (axes.transData + axes.transAxes.inverted()).transform([(0.1, 0.01), (0.2, 0.02)])
    assert 0 < heights[0, 1] < heights[1, 1] - 0.5 < 0.5
    assert marks(axes, "best").tolist() == [[0.1, 0.01]]
    assert marks(axes, "off the scale")[:, 0].tolist() == [0.3]
    assert marks(axes, "diverged or failed")[:, 0].tolist() == [0.4]


def test_one_key_shows_each_seed_and_their_median():
    scores = [0.5, 0.6, 0.9, 0.7, 0.8, 0.75, 0.1, 0.2, 0.3]
    (axes,) = drawn(made({"readout.ridge": [1e-4, 1e-2, 1.0]}, scores, "accuracy", seeds=3)).axes
    assert axes.get_xscale() == "log"
    assert marks(axes, "median and quartiles")[:, 1].tolist() == [0.6, 0.75, 0.2]
    assert sorted(marks(axes, "one seed")[:, 1]) == sorted(scores)
    assert marks(axes, "best").tolist() == [[1e-2, 0.75]]


def test_two_keys_make_a_heat_map_even_while_unfinished():
    keys = {"reservoir.units": [30, 10, 20], "data.targets": ["$x$", "=1+1"]}
    axes = drawn(made(keys, [1.0, 2.0, 3.0, None, 5.0])).axes[0]
    np.testing.assert_array_equal(axes.images[0].get_array().filled(0), [[3, 5, 1], [0, 0, 2]])
    assert [label.get_text() for label in axes.get_yticklabels()] == ["$x$", "=1+1"]


def test_with_seeds_a_number_against_a_category_is_a_line_each_with_its_quartiles():
    keys = {"reservoir.kind": ["esn", "_own"], "reservoir.spectral_radius": [0.9, 0.3]}
    found = made(keys, [1, 2, 3, 4, 5, 8, 3, 3, None, 2, 4, 6], seeds=3)
    (axes,) = drawn(found).axes
    assert marks(axes, "esn").tolist() == [[0.3, 5], [0.9, 2]]
    assert marks(axes, " _own").tolist() == [[0.3, 4], [0.9, 3]]
    bars = [segment.tolist() for segment in axes.collections[0].get_segments()]
    assert bars == [[[0.3, 4.5], [0.3, 6.5]], [[0.9, 1.5], [0.9, 2.5]]]
    assert axes.get_xlabel() == "spectral radius"


def test_the_figure_of_the_test_marks_the_validations_winner():
    found = made({"reservoir.leak_rate": [0.1, 0.2]}, [1.0, 2.0])
    for number, score in (1, 0.7), (2, 0.5):
        found.append(replace(found.trials[number], metrics={"test.nrmse": score}), None)
    assert marks(figures(found)["sweep_test"].axes[0], "best in validation").tolist() == [
        [0.1, 0.7]
    ]


def test_more_keys_get_a_panel_each():
    keys = {
        "a.x": Range(0, 1),
        "a.y": Range(1e-6, 1, log=True),
        "a.z": [[1], [1, 2]],
        "a.w": [0, 1],
    }
    figure = drawn(made(keys | {"b.x": Range(1, 9, whole=True)}, [0.1, 0.5, None, 0.3]))
    panels = [axes.get_xlabel() for axes in figure.axes if axes.get_visible()]
    assert panels == ["a.x", "y", "z", "w", "b.x"]


@pytest.mark.parametrize("scores", [[None, None], [0.0, 0.0], [0.0, 1e300], [-1e9, 0.9], [0.5]])
@pytest.mark.filterwarnings("error")
def test_odd_scores_still_draw(scores):
    metric = "r2" if min(score or 0 for score in scores) < 0 else "rmse"
    for keys in ({"a.x": [0, 1]}, {"a.x": Range(0, 1), "a.y": [1, 2]}):
        assert np.isfinite(drawn(made(keys, scores, metric)).axes[0].get_ylim()).all()


def test_text_in_the_table_stays_text(tmp_path):
    found = made({"data.targets": ["=1+1", 'a,"b"\nc', "日本", "[red]"]}, [4.0, 3.0, 2.0, 1.0])
    found.write(tmp_path)
    assert "'=1+1" in (tmp_path / table.TRIALS).read_text(encoding="utf-8")
    assert TrialTable.read(tmp_path) == found
    assert [row[1] for row in best_points(found).rows] == ["[red]", "日本", 'a,"b" c', "=1+1"]


def test_a_terminal_gets_a_live_table(sweep, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    assert sweep("tiny.yaml seed=1:3").code == 0
    assert "1 of 3 trials" in screen.getvalue()
