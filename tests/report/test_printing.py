"""Figures for print have the width asked for, and all their text stands clear inside it."""

import itertools
import json

import numpy as np
import pytest
from matplotlib.image import imread
from matplotlib.text import Text

import rcx
from rcx.cli import main
from rcx.report import printing, style
from rcx.report.figures import excerpt, figures


@pytest.fixture(scope="module")
def sine():
    return rcx.run("sine_online", {"phases": ["train", "closed_loop", "online"]})


def texts(figure):
    """Those that are drawn."""
    ticks = {t for a in figure.axes for t in (*a.get_xticklabels(), *a.get_yticklabels())}
    shown = {t for a in figure.axes for x in (a.xaxis, a.yaxis) for _, t in printing._ticks(x)}
    spare = {t for a in figure.axes for x in (a.xaxis, a.yaxis) for t in x.findobj(Text)}
    spare -= {label for a in figure.axes for label in (a.xaxis.label, a.yaxis.label)}
    found = set(figure.findobj(Text)) - ticks - spare | shown
    return [text for text in found if text.get_visible() and text.get_text().strip()]


@pytest.mark.parametrize("titles", [True, False])
def test_text_is_readable_at_a_columns_width(sine, titles):
    with printing.styled():
        figure = figures(sine)["predictions"]
    printing.lay_out(figure, 3.4, titles)
    assert figure.get_figwidth() == 3.4
    drawn = texts(figure)
    assert any("NRMSE" in text.get_text() for text in drawn) == titles
    assert min(text.get_fontsize() for text in drawn) >= 7
    boxes = [text.get_window_extent() for text in drawn]
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_an_excerpt_has_only_its_phases_and_no_band(sine):
    (key,) = figures(excerpt(sine, ["online"], band=False))["predictions"].legends
    assert {text.get_text() for text in key.texts} == {"truth", "online", "last value"}


def test_a_band_that_fills_its_panel_recedes(sine):
    closed, online = (axes.collections[0] for axes in figures(sine)["predictions"].axes[:2])
    assert closed.get_facecolor()[0, 3] < online.get_facecolor()[0, 3] / 2


def test_the_command_takes_a_style_and_names_what_there_is(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["run", "sine_online", "--no-plots", "--quiet"]) == 0
    (tmp_path / "j.mplstyle").write_text(
        "axes.prop_cycle: cycler(color=['ff00ff'])\ntext.usetex: True\nsavefig.bbox: tight\n"
    )
    words = ["plot", "--figure", "predictions", "--width", "3.4", "--style", "j.mplstyle"]
    capsys.readouterr()
    assert main([*words, "-o", "one.eps"]) == 2 and not (tmp_path / "one.eps").exists()
    assert main([*words, "-o", "one.png", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["files"] == ["one.png"]
    image = imread("one.png")[..., :3]
    assert image.shape[1] == 1020 and (image == [1, 0, 1]).all(axis=2).any()
    blue = np.array(list(bytes.fromhex(style.BLUE[1:]))) / 255
    assert not np.isclose(image, blue).all(axis=2).any()
    for option, choice in {"figure": "predictions", "phase": "online", "style": "ggplot"}.items():
        assert main(["plot", f"--{option}", "absent"]) == 2
        assert choice in capsys.readouterr().err
