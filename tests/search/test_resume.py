import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import rcx
from rcx.search.batch import Outcome

SEARCHES = {
    "grid": "leak_rate=0.1:0.9",
    "random": "leak_rate=0.1:0.9 activation=tanh,relu --search random --trials 9",
    "tpe": "leak_rate=0.1:0.9 units=5:20 activation=tanh,relu --search tpe --trials 20",
}


def interrupt(sweep, validations, line, after):
    validate = validations.instead

    def interrupted(config, data):
        if len(validations) > after:
            raise KeyboardInterrupt
        return validate(config, data)

    validations.clear()
    validations.instead = interrupted
    ended = sweep(f"{line} --jobs 1")
    validations.instead = validate
    validations.clear()
    assert (ended.code, len(ended.rows)) == (130, after)
    return ended


@pytest.mark.parametrize(("search", "after"), [("grid", 3), ("random", 3), ("tpe", 14)])
def test_only_the_unfinished_trials_run_and_the_table_is_the_same(
    sweep, validations, search, after
):
    if search == "tpe":
        pytest.importorskip("optuna")
    whole = sweep(f"tiny.yaml {SEARCHES[search]}")
    cut = interrupt(sweep, validations, f"tiny.yaml {SEARCHES[search]}", after)
    assert f"--resume {cut.folder}" in cut.err
    assert Path("runs/latest").resolve() == whole.folder.resolve()
    with (cut.folder / "trials.csv").open("a") as file:
        file.write(whole.table.splitlines()[-1][:-5])  # as a kill within a write leaves it

    assert sweep(f"--resume {cut.folder} --jobs 1").code == 0
    assert len(validations) == len(whole.rows) - after
    assert cut.table == whole.table
    assert cut.metrics["phases"] == whole.metrics["phases"]
    assert Path("runs/latest").resolve() == cut.folder.resolve()


def test_trials_that_share_states_are_on_disk_one_by_one(sweep, validations):
    assert interrupt(sweep, validations, "tiny.yaml ridge=log:1e-8:1", after=3).rows[2]["score"]


@pytest.mark.parametrize("search", ["grid", "tpe"])
def test_a_trial_whose_worker_died_is_tried_again_and_no_other(
    sweep, validations, search, monkeypatch
):
    if search == "tpe":
        pytest.importorskip("optuna")
    validate = validations.instead

    def failing(config, data):
        if len(validations) in (2, 3):
            raise rcx.RcxError("killed" if len(validations) == 2 else "its worker died, it claims")
        return validate(config, data)

    def failure(error):
        return Outcome(error=str(error), lost=str(error) == "killed")

    monkeypatch.setattr(Outcome, "failure", failure)
    validations.instead = failing
    ended = sweep(f"tiny.yaml {SEARCHES[search]} --jobs 1")
    before = ended.rows
    (died,) = (row["trial"] for row in before if row["message"] == "killed")
    for _ in range(2):  # the second time, the search is replayed over the retried trial
        assert sweep(f"--resume {ended.folder} --jobs 1").code == 3
        assert (len(validations), ended.metrics["sweep"]["error"]) == (len(before) + 1, 1)
        (ended.folder / "metrics.json").unlink()
    assert [(row["trial"], row["status"]) for row in ended.rows if row not in before] == [
        (died, "ok")
    ]
    assert not (ended.folder / "errors" / f"trial-{died}.txt").exists()


def test_a_finished_sweep_is_left_as_it_is(sweep, validations):
    ended = sweep("tiny.yaml seed=1:3 --jobs 1")
    before = ended.metrics
    assert sweep("--resume runs/latest").code == 0
    assert (len(validations), ended.metrics) == (3, before)


def test_the_same_command_may_be_typed_again_and_no_other(sweep, validations):
    line = "tiny.yaml leak_rate=0.1,0.2 units=9 --seeds 2"
    folder = interrupt(sweep, validations, line, after=1).folder
    for other in (
        "tiny.yaml leak_rate=0.1,0.3 units=9",
        "tiny.yaml leak_rate=0.1,0.2",
        "leak_rate=0.1,0.2 units=10",
        "--seeds 3",
        "--metric mae",
        "--device cuda",
    ):
        ended = sweep(f"{other} --resume {folder}")
        assert (ended.code, len(ended.rows)) == (2, 1), other
        assert "began" in ended.err, other
    assert sweep(f"{line} --resume {folder}").code == 0


@pytest.mark.parametrize(
    "changed", ["a.csv", "b.csv", "weights", "config.yaml", "trials.csv", "sweep.json"]
)
def test_a_changed_file_is_refused(sweep, validations, changed):
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("y\n" + "".join(f"{step % 7}.25\n" for step in range(300)))
    rcx.run("tiny.yaml").model.save("weights.npz")
    Path("own.yaml").write_text(
        "data: {kind: table, path: a.csv}\nreservoir: {weights: weights.npz}"
    )
    folder = interrupt(sweep, validations, "own.yaml path=a.csv,b.csv ridge=0.25,1", after=1).folder
    if changed == "weights":
        rcx.run("tiny.yaml", {"seed": 1}).model.save("weights.npz")
    else:
        path = Path(changed) if Path(changed).exists() else folder / changed
        text = path.read_text()
        path.write_text(text.replace(".25", ".5", 1).replace("seed: 0", "seed: 1"))
    ended = sweep(f"--resume {folder}")
    assert (ended.code, len(validations)) == (2, 0)


# The command line, held still once both workers have answered, so that it cannot end first.
STALLING = """
import sys, time
from pathlib import Path
from rcx.cli import main
from rcx.search.table import TrialTable

def append(table, *rest, append=TrialTable.append):
    append(table, *rest)
    if {1, 2} <= table.trials.keys():
        Path("stalled").touch()
        time.sleep(60)

TrialTable.append = append
sys.exit(main())
"""


@pytest.mark.skipif(os.name != "posix", reason="signals a process group")
@pytest.mark.parametrize(("end", "code"), [("ctrl-c", 130), ("kill", -9)])
def test_a_stopped_process_leaves_no_worker_and_can_be_resumed(sweep, end, code):
    line = "tiny.yaml leak_rate=0.05:1:0.05"
    command = [sys.executable, "-c", STALLING, "sweep", *line.split(), "--jobs", "2"]
    process = psutil.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)
    try:
        while not Path("stalled").exists():
            assert process.poll() is None
            time.sleep(0.005)
        assert len(process.children()) >= 2
        os.killpg(process.pid, signal.SIGINT) if end == "ctrl-c" else process.kill()
        _, errors = process.communicate(timeout=60)  # ends once the workers have let go of stderr
    finally:
        if process.poll() is None:
            process.kill()
    assert (process.returncode, "Traceback" in errors) == (code, False)
    (folder,) = Path().glob("runs/2*")
    resumed = sweep(f"--resume {folder} --jobs 1")
    assert (resumed.code, resumed.table) == (0, sweep(f"{line} --jobs 1").table)
