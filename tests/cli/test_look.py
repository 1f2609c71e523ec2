import csv
import json
import shutil

import pytest

from rcx.cli import main

SMALL = ["units=20", "data.samples=600", "--no-plots", "--quiet"]


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    runs = tmp_path_factory.mktemp("stored") / "runs"
    for words in (
        ["run", "sine_online", "leak_rate=0.9"],
        ["run", "sine_online", "leak_rate=0.2"],
        ["sweep", "sine_online", "leak_rate=0.3,0.6", "--jobs", "1"],
    ):
        assert main([*words, *SMALL, "split.train=300", "--runs-dir", str(runs)]) == 0
    return runs


@pytest.fixture
def rcx(stored, tmp_path, monkeypatch, capsys):
    """Runs a command beside a moved copy of the stored runs; gives its code, stdout and stderr."""
    shutil.copytree(stored, tmp_path / "runs", symlinks=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "80")

    def call(*words):
        capsys.readouterr()
        return main(list(map(str, words))), *capsys.readouterr()

    return call


def listed(rcx, *options):
    return json.loads(rcx("ls", "--json", *options)[1])["runs"]


def test_ls_sorts_by_settings_and_by_metrics(rcx):
    rates = [run["config"]["reservoir"]["leak_rate"] for run in listed(rcx, "--sort", "leak_rate")]
    assert rates in ([0.2, 0.3, 0.9], [0.2, 0.6, 0.9])  # a sweep has its winner's settings
    errors = [run["phases"]["online"]["nrmse"] for run in listed(rcx, "--sort", "score", "-r")]
    assert errors == sorted(errors, reverse=True)
    code, _, message = rcx("ls", "--sort", "leak_rat")
    assert code == 2
    assert "Did you mean leak_rate?" in message


def test_damaged_and_unfinished_folders_do_not_hide_the_others(rcx, tmp_path):
    first, _, sweep = (tmp_path / run["run"] for run in listed(rcx))
    (first / "metrics.json").write_text("{")
    (sweep / "metrics.json").unlink()
    shutil.rmtree(sweep / "best")
    assert [run["status"] for run in listed(rcx)] == ["damaged", "ok", "unfinished"]
    assert "unfinished (sweep)" in rcx("ls")[1]
    assert rcx("show", first)[0] == 2
    assert "--resume" in rcx("show", sweep)[1]
    assert rcx("plot", sweep, "--html")[0] == 0
    assert "unfinished" in (sweep / "report.html").read_text(encoding="utf-8")


def test_show_prints_settings_and_results(rcx):
    code, text, _ = rcx("show", listed(rcx)[0]["run"])
    lines = [line.split() for line in text.splitlines()]
    assert code == 0
    assert ["reservoir.leak_rate", "0.9"] in lines
    assert ["closed", "loop"] in [line[:2] for line in lines]
    assert "2 of 2 trials" in rcx("show", "runs/latest")[1]


@pytest.mark.parametrize(
    ("format", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_plot_draws_from_the_folder_alone(rcx, tmp_path, format, start):
    run = listed(rcx)[0]["run"]
    (tmp_path / run / "model.npz").unlink()
    assert rcx("plot", run, "--format", format)[0] == 0
    assert (tmp_path / run / "plots" / f"predictions.{format}").read_bytes().startswith(start)


def test_a_sweeps_page_has_its_trials_and_its_winner(rcx, tmp_path):
    files = json.loads(rcx("plot", "runs/latest", "--html", "--json")[1])["files"]
    page = (tmp_path / files[-1]).read_text(encoding="utf-8")
    for heading in "Best trials", "Results", "Sweep", "Predictions", "Settings":
        assert f"<h2>{heading}</h2>" in page


def test_show_opens_the_figures_or_says_why_not(rcx, monkeypatch):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    run = listed(rcx)[0]["run"]
    assert "needs a screen" in rcx("plot", run, "--show")[2]
    opened = []
    monkeypatch.setattr(pyplot, "get_backend", lambda: "tkagg")
    monkeypatch.setattr(pyplot, "show", lambda: opened.append(pyplot.gcf()))
    assert rcx("plot", run, "--show")[0] == 0
    pyplot.close("all")
    assert opened[0].axes[-1].get_title("left").startswith("Error over time")


def test_compare_takes_everything_in_the_runs_folder(rcx, tmp_path):
    # The second time, the first one's figure is there too, and no shell has filled in the star.
    for names in sorted((tmp_path / "runs").iterdir()), ["runs/*"]:
        code, text, _ = rcx("compare", *names, "--json")
        found = json.loads(text)
        assert (code, len(found["runs"])) == (0, 3)
        assert list(found["differences"]) == ["reservoir.leak_rate"]
        assert (tmp_path / found["figure"]).is_file()


@pytest.mark.parametrize(("command", "rows"), [("ls", 3), ("show", 2), ("compare runs/*", None)])
def test_a_table_is_all_that_stdout_gets(rcx, command, rows):
    code, text, _ = rcx(*command.split(), "--table", "csv")
    header, *lines = csv.reader(text.splitlines())
    assert (code, {len(line) for line in lines}) == (0, {len(header)})
    assert len(lines) == rows if rows else lines[0][0] == "reservoir.leak_rate"
    assert rcx(*command.split(), "--table", "latex", "--json")[0] == 2


def test_compare_refuses_one_run_and_an_unknown_format(rcx):
    first, second, _ = (run["run"] for run in listed(rcx))
    assert "two different runs" in rcx("compare", first, first)[2]
    assert rcx("compare", first, second, "-o", "figure.txt")[0] == 2
    assert rcx("compare", first, "absent")[0] == 2


def test_inspect_gives_numbers_advice_and_a_figure(rcx, tmp_path):
    code, text, _ = rcx("inspect", "sine_online", "units=30", "spectral_radius=0.5", "--json")
    found = json.loads(text)
    assert code == 0
    assert found["spectral_radius"] == pytest.approx(0.5)
    assert found["memory_capacity"] == pytest.approx(sum(found["memory"]))
    assert f"washout={found['convergence_steps']}" in found["advice"][0]
    assert (tmp_path / found["figure"]).is_file()
