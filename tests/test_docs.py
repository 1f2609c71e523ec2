"""Follows the manual as a reader would: each page's blocks in order, in an empty folder.

`console` and `python` blocks are run, and a block that starts with `# file: PATH` is saved there.
With RCX_REDRAW=1, each walk-through's figure in docs/images is replaced by the one just drawn.
"""

import os
import re
import shlex
import subprocess
import sys
from contextlib import nullcontext, redirect_stdout
from glob import glob
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

from rcx.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OFFLINE = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
FIGURES = {  # the figure of its first run that each walk-through shows
    "forecast.md": "forecast",
    "many-series.md": "forecast",
    "simulate.md": "predictions",
    "classify.md": "confusion",
    "label.md": "segments",
    "detect.md": "alarms",
    "chaos.md": "predictions",
    "study.md": "sweep_test",
}


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


class Reader:
    """Works in this process but for plug-ins, which must not reach other tests."""

    def __init__(self, draws):
        self.names, self.site, self.draws = {}, None, draws

    def follow(self, page):
        for block in (token for token in tokens(page) if token.type == "fence"):
            if named := re.match(r"# file: (\S+)\n", block.content):
                Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
                Path(named[1]).write_text(block.content, "utf-8")
            elif block.info == "python" and self.site:
                self.python("-c", block.content)
            elif block.info == "python":  # padded, so that a traceback has the page's line numbers
                exec(compile("\n" * (block.map[0] + 1) + block.content, page, "exec"), self.names)
            elif block.info == "console":
                lines = re.findall(r"^\$ (.+)", block.content.replace("\\\n", ""), re.MULTILINE)
                assert lines, f"line {block.map[0] + 1}: commands start with `$ `"
                for line in lines:
                    self.command(line)

    def command(self, line):
        words = shlex.split(line, comments=True)
        words = [path for word in words for path in ("*" in word and sorted(glob(word))) or [word]]  # noqa: PTH207
        words, file = (words[:-2], Path(words[-1])) if ">" in words[-2:-1] else (words, None)
        if words[1] in ("run", "sweep", "update"):  # drawing takes longer than most runs
            words, self.draws = words + ([] if self.draws else ["--no-plots"]), False
        with file.open("w") if file else nullcontext(sys.stdout) as out, redirect_stdout(out):
            if words[:2] == ["pip", "install"]:
                self.site = Path("site").resolve()
                self.python("-m", *words, *OFFLINE, "--target", self.site)
            elif words[0] != "rcx":
                pytest.fail(f"`{line}` cannot be run here: put it in an `sh` block")
            elif self.site or "--plugin" in words:
                self.python("-m", *words)
            else:
                assert main(words[1:]) == 0, line

    def python(self, *words):
        paths = map(str, filter(None, [self.site, os.environ.get("PYTHONPATH")]))
        env = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
        done = subprocess.run([sys.executable, *words], env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        print(done.stdout)


def check_plug_in(page, printed):
    assert "reservoir: oscillators" in printed
    assert "The longest period, in steps." in printed
    assert "kind: oscillators" in Path("runs/latest/config.yaml").read_text()
    assert "oscillators 40 (10, 1)" in printed
    assert printed.count("worst error") >= 2  # in a run's table, and in a sweep's
    assert "damping" in printed  # in the sweep's table
    oscillated = np.genfromtxt("oscillated.csv", delimiter=",", names=True)[150:]
    assert np.std(oscillated["prediction"] - oscillated["truth"]) < 0.01  # the last value has 0.035
    denoised = np.genfromtxt("denoised.csv", delimiter=",", names=True)[50:]
    assert 0.005 < np.std(denoised["prediction"] - denoised["truth"]) < 0.1  # the noise has 0.2


def check_sine_figures(page, printed):
    from rcx.store import folders, runs

    rows = re.findall(r"^\| `(1e-\d)`.*?\|(.+)", page, re.MULTILINE)
    for (ridge, cells), folder in zip(rows, folders.listing(Path("runs")), strict=True):
        assert runs.read_config(folder)["readout"]["ridge"] == float(ridge)
        phases = runs.read_metrics(folder)["seeds"]["phases"]
        spreads = [phases[phase]["nrmse"] for phase in ("closed_loop", "online")]
        measured = [spread[key] for spread in spreads for key in ("median", "low", "high")]
        quoted = [float(number) for number in re.findall(r"[\d.]+", cells)]
        assert quoted == pytest.approx(measured, rel=0.05)


def check_study(page, printed):
    rows = re.findall(r"^(\w+) & [\d.]+(?: & \$[\d.]+\$){6} ", Path("table.tex").read_text(), re.M)
    assert rows == ["esn"] * 5 + ["euler"] * 5 + ["es2n"] * 5


def check_alarms(page, printed):
    rows = np.genfromtxt("runs/latest/predictions.csv", delimiter=",", names=True)
    spike, stuck = rows["step"][rows["alarm"] == 1]
    assert spike == 700
    assert 1100 < stuck < 1150


RESULTS = {
    "detect.md": check_alarms,
    "study.md": check_study,
    "extending.md": check_plug_in,
    "concepts.md": check_sine_figures,
}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Reader(draws=page.name in FIGURES).follow(page)
    if page.name in FIGURES:
        (drawn,) = Path("runs").glob(f"2*/plots/{FIGURES[page.name]}.png")
        if os.environ.get("RCX_REDRAW"):
            small = Image.open(drawn).convert("RGB").quantize(128, Image.Quantize.MAXCOVERAGE)
            small.save(page.parent / "images" / f"{page.stem}.png", optimize=True)
    if page.name in RESULTS:
        RESULTS[page.name](page.read_text("utf-8"), capsys.readouterr().out)


def anchors(page):
    parsed = tokens(page)
    titles = [parsed[i + 1].content for i, t in enumerate(parsed) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    links = [link for token in inline if (link := token.attrGet("href") or token.attrGet("src"))]
    links += re.findall(r'<img src="(.+?)"', page.read_text("utf-8"))
    broken = []
    for link in (link for link in links if ":" not in link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
