import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import yaml

import rcx
from rcx._runtime import progress
from rcx.cli import main, messages
from rcx.store import folders, runs

SMALL = ["sine_online", "units=20", "--no-plots"]
FILES = {"config.yaml", "metrics.json", "predictions.csv", "model.npz", "exhibits.npz"}
FILES |= {"run.json", "log.txt"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def strict(text):
    return json.loads(text, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))


def process(*words, **environment):
    return subprocess.run(
        [sys.executable, *words], capture_output=True, text=True, env=os.environ | environment
    )


def test_a_run_makes_a_whole_folder_and_prints_its_table(capsys):
    assert main(["run", "sine_online", "units=20"]) == 0
    [folder] = folders.listing(Path("runs"))
    out = capsys.readouterr().out
    assert folder.name.endswith("_sine_online")
    assert {path.name for path in folder.iterdir()} == FILES | {"plots"}
    assert list(folder.glob("plots/*.png"))
    assert "online" in out and str(folder) in out and "\x1b" not in out
    assert max(map(len, out.splitlines())) <= 80
    assert strict((folder / "run.json").read_text())["command"][1:3] == ["run", "sine_online"]
    assert yaml.safe_load((folder / "config.yaml").read_text())["reservoir"]["units"] == 20


@pytest.mark.parametrize(
    "words",
    [
        ["--runs-dir", "run", "--json", "run", *SMALL],
        ["run", "--json", "sine_online", "--no-plots", "units=20", "--runs-dir=run"],
    ],
)
def test_json_is_the_metrics_and_the_folder_wherever_the_options_stand(words, capsys):
    assert main(words) == 0
    printed, folder = strict(capsys.readouterr().out), folders.resolve("run/latest")
    assert printed == strict((folder / "metrics.json").read_text()) | {"run": str(folder)}


def test_a_run_repeats_in_another_process_without_slow_imports():
    assert main(["run", *SMALL, "--runs-dir", "first"]) == 0
    again = process("-X", "importtime", "-m", "rcx", "run", "first/latest", "--no-plots")
    assert again.returncode == 0
    first, second = folders.resolve("first/latest"), folders.resolve("runs/latest")
    assert second.name.endswith("_sine_online")
    for name in "config.yaml", "predictions.csv":
        assert (first / name).read_bytes() == (second / name).read_bytes()
    imported = {line.rpartition("|")[2].strip() for line in again.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"pandas", "pyarrow", "matplotlib", "torch", "joblib"}


@pytest.mark.parametrize(
    ("words", "code", "said"),
    [(["--help"], 0, "Examples:"), (["run", "sine_online", "leak_rte=0.3"], 2, "mean leak_rate?")],
)
def test_help_and_config_errors_wait_for_no_slow_import(words, code, said):
    done = process("-X", "importtime", "-m", "rcx", *words)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, said in done.stdout + done.stderr) == (code, True)
    assert "typer" in imported
    assert not imported & {"numba", "scipy", "pandas", "matplotlib", "rich.console"}
    assert not Path("runs").exists()


def test_the_seed_and_the_size_leave_the_data_alone():
    first, *others = (
        rcx.run("sine_online", {"data.noise": 0.1, "units": 20} | change).predictions["online"]
        for change in ({"seed": 0}, {"seed": 1}, {"units": 21})
    )
    for other in others:
        np.testing.assert_array_equal(other.truth, first.truth)
        assert not np.allclose(other.prediction, first.prediction)


def test_python_writes_nothing_and_agrees_with_the_command():
    result = rcx.run("sine_online", {"units": 20})
    assert list(Path().iterdir()) == []
    main(["run", *SMALL])
    assert runs.read(folders.resolve("runs/latest")).metrics["phases"] == result.metrics["phases"]
    inputs = np.ones((3, 1))
    expected = result.model.predict(inputs)
    for path in "runs/latest", "latest", Path("runs/latest/model.npz"):
        np.testing.assert_array_equal(rcx.load(path).predict(inputs), expected)


def test_a_notebook_is_given_the_table_and_the_figures(monkeypatch):
    shown = []
    module = type("Module", (), {"display": lambda *things: shown.extend(things)})
    monkeypatch.setitem(sys.modules, "IPython.display", module)
    rcx.run("sine_online", {"units": 20})._ipython_display_()
    assert hasattr(shown[0], "_repr_mimebundle_")
    assert shown[1].axes


def test_a_moved_folder_without_links_still_plots_and_loads(monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    main(["run", *SMALL])
    Path("runs").rename("moved")
    assert main(["plot", "moved/latest"]) == 0
    assert list(Path("moved").glob("*/plots/*.png"))
    assert main(["run", "moved/latest/config.yaml", "--no-plots"]) == 0
    assert rcx.load("moved/latest").generate(2).shape == (2, 1)


def test_a_diverged_run_is_kept_and_exits_with_1(capsys):
    unstable = ["activation=identity", "spectral_radius=1.5", "phases=train,closed_loop"]
    assert main(["run", "sine_online", "units=20", *unstable, "--json", "--quiet"]) == 1
    out, err = capsys.readouterr()
    folder = folders.resolve("runs/latest")
    assert strict(out)["status"] == "diverged"
    assert "step" in err and "Dropped" not in err
    assert "Dropped" in (folder / "log.txt").read_text()
    assert list(folder.glob("plots/*.png"))


def test_seeds_add_their_spread(capsys):
    assert main(["run", *SMALL, "--seeds", "3", "--json"]) == 0
    spread = strict(capsys.readouterr().out)["seeds"]["phases"]["online"]["nrmse"]
    assert spread["low"] < spread["median"] < spread["high"]


def test_a_sweep_block_is_ignored_with_a_word(capsys):
    Path("c.yaml").write_text("data: sine\nreservoir: {units: 20}\nsweep: {leak_rate: 0.1:0.9}")
    main(["run", "c.yaml", "--no-plots"])
    assert "sweep block is ignored" in capsys.readouterr().err


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"rcx {rcx.__version__}\n"


@pytest.mark.skipif(sys.platform == "win32" or not shutil.which("bash"), reason="needs bash")
def test_completion_installs_and_works_in_bash(tmp_path):
    script = """
        rcx --install-completion >&2 && source ~/.bashrc
        read -r _ _ _ _ function _ < <(complete -p rcx)
        try() { COMP_WORDS=(rcx "$@"); COMP_CWORD=$#; $function rcx; echo "${COMPREPLY[@]}"; }
        try sw; try run sine_on; try sweep --dry
    """
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    environment = os.environ | {"HOME": str(tmp_path), "PATH": path}
    offered = subprocess.check_output(["bash", "-c", script], env=environment, text=True)
    assert offered.split() == ["sweep", "sine_online", "--dry-run"]


def test_a_stored_run_is_a_config_by_its_name():
    assert main(["run", *SMALL, "--runs-dir", "kept"]) == 0
    assert main(["run", "latest", "seed=1", "--no-plots", "--runs-dir", "kept"]) == 0
    assert runs.read_config(folders.resolve("kept/latest"))["reservoir"]["units"] == 20


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("run sine_online --seed 3", "seed=3"),
        ("sweep sine_online --leak-rate=0.1:0.9", "KEY=VALUE"),
        ("run leak_rate=0.3 sine_online", "before any KEY=VALUE"),
        ("sweep leak_rate=0.1:0.9 sine_online", "after the config"),
        ("sweep sine_online leak_rate=0.1-0.9", "LOW:HIGH"),
        ("sweep sine_online leak_rate=[0.1,0.5]", "a list such as"),
    ],
)
def test_a_slip_in_the_words_is_told_its_remedy(line, said, capsys):
    assert main(line.split()) == 2
    assert said in capsys.readouterr().err


def test_a_pipe_gets_utf_8_whatever_the_code_page():
    command = [sys.executable, "-m", "rcx", "run", *SMALL, "--runs-dir", "売上"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "Saved in 売上" in printed.decode()


def test_no_summary_of_a_command_is_cut_short(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert main(["--help"]) == 0
    assert "..." not in capsys.readouterr().out.partition("Commands:")[2]


@pytest.mark.parametrize("command", rcx.cli.COMMANDS)
def test_each_help_has_an_example_and_fits_80_columns(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert main([command, "--help"]) == 0
    lines = capsys.readouterr().out.splitlines()
    assert any(line.startswith("    ") and f"rcx {command}" in line for line in lines)
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize("terminal", [True, False])
@pytest.mark.parametrize(
    ("seconds", "quiet", "shown"), [(0.001, False, False), (10, False, True), (10, True, False)]
)
def test_only_long_work_shows_progress(terminal, seconds, quiet, shown, capsys, monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(messages, "monotonic", lambda: clock[0])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    monkeypatch.setenv("TERM", "xterm")
    with messages.shown(quiet):
        for _ in progress.track(range(5), "Working [hard]"):
            clock[0] += seconds
    out, err = capsys.readouterr()
    assert (out, "Working [hard]" in err, "\x1b" in err) == ("", shown, shown and terminal)


@pytest.mark.parametrize("words", ["seed=3", "--seeds 2"])
def test_a_loop_over_seeds_serves_a_model_that_draws_nothing(words, capsys):
    assert main(["run", "lorenz_ngrc", "--no-plots", *words.split()]) == 0
    assert "Nothing here is random" in capsys.readouterr().err


@pytest.mark.parametrize("line", ["run ensemble=2", "sweep seed=1:3"])
def test_seeds_are_refused_where_they_draw_nothing(line, capsys):
    command, *words = line.split()
    words = [command, "sine_online", "reservoir=ngrc", "--no-plots", *words]
    assert main(words) == 2
    assert "nothing in this reservoir is random" in capsys.readouterr().err
    assert not Path("runs").exists()
    assert main([*words, "input_noise=1e-3", "phases=[train,open_loop]"]) == 0
