"""A live stream outlasts its bad rows, and keeps what it has learnt however it ends."""

import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from rcx import load
from rcx.store import folders, live

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
TIMES = pd.date_range("2024-01-01", periods=1000, freq="5min")


def row(step, late=0):
    return f"{TIMES[step] + pd.Timedelta(seconds=late)},{np.sin(step / 5):.4f}"


@pytest.fixture
def run(rcx):
    """A model that has learnt the rows before step 200."""
    frame = pd.read_csv(io.StringIO("\n".join(["t,y", *map(row, range(200))])))
    return rcx.train(frame, rest="phases=[train,online]")


@pytest.fixture(params=[20, live.CHUNK], ids=["row by row", "at once"])
def stream(request, rcx, monkeypatch):
    monkeypatch.setattr(live, "CHUNK", request.param)

    def stream(lines):
        """The answers to rows that had a value, and the count of bad rows."""
        text = "\n".join(lines).encode(errors="surrogateescape")
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
        answers = pd.read_csv(io.StringIO(rcx("update latest -").out))
        skipped = json.loads(Path("runs/latest/metrics.json").read_text())["update"]["skipped"]
        return answers.dropna(subset="truth") if "truth" in answers else answers, skipped

    return stream


def step_reached():
    return load("runs/latest").frozen().checkpoints[""].step


@pytest.mark.parametrize(
    ("kind", "at"),
    [("text", 204), ("cut off", 200), ("too long", 204), ("no time", 209), ("a name", 204)]
    + [("late", at) for at in (200, 204, 209)],
)
def test_a_bad_row_is_reported_counted_and_bridged(rcx, run, stream, at, kind):
    bad = {
        "text": f"{TIMES[at]},\udcffERR",
        "late": row(at, late=100),
        "cut off": row(at)[-4:],
        "too long": row(at) + ",1",
        "no time": "soon,0.5",
        "a name": "fault,y,restarting",
    }[kind]
    answers, skipped = stream([bad if step == at else row(step) for step in range(200, 210)])
    assert answers.step.tolist() == [step for step in range(200, 210) if step != at]
    assert skipped == 1 and f"line {at - 199}" in rcx.err and "skipped 1 bad row" in rcx.err


def test_a_stream_is_binned_as_a_file_is(rcx, stream):
    lines = [row(step, late) for step in range(220) for late in (0, 70)]
    frame = pd.read_csv(io.StringIO("\n".join(["t,y", *lines])))
    rcx.train(frame[:397], "resample: 10min", rest="phases=[train,online]")
    answers, skipped = stream([*lines[397:402], "soon,1", *lines[402:]])
    means = frame[397:].groupby(pd.to_datetime(frame.t).dt.ceil("10min")).y.mean()[:-1]
    assert (pd.to_datetime(answers.time).tolist(), skipped) == (means.index.tolist(), 1)
    np.testing.assert_allclose(answers.truth, means)


@pytest.mark.parametrize("overlap", [0, 1, 30])
@pytest.mark.parametrize("piped", [False, True])
def test_a_bin_waits_until_it_is_full(rcx, stream, overlap, piped):
    lines = [row(step, late) for step in range(220) for late in (0, 70)]
    frame = pd.read_csv(io.StringIO("\n".join(["t,y", *lines])))
    rcx.train(frame[:397], "resample: 10min, duplicates: sum", rest="phases=[train,online]")
    learnt = []
    for start, stop in (397, 407), (407 - overlap, 420), (420 - overlap, 433):
        if piped:
            stream(lines[start:stop])
        else:
            frame[start:stop].to_csv("new.csv", index=False)
            rcx("update latest new.csv")
        assert ("not yet full" in rcx.err) == (stop < 433)  # that one's last row ends its bin
        learnt.append(pd.read_csv("runs/latest/predictions.csv"))
    sums = frame[397:433].groupby(pd.to_datetime(frame.t).dt.ceil("10min")).y.sum()
    assert pd.to_datetime(pd.concat(learnt).time).tolist() == sums.index.tolist()
    np.testing.assert_allclose(pd.concat(learnt).truth, sums)


def test_an_open_bin_is_forecast_from_its_known_inputs_and_outlasts_an_old_file(rcx):
    steps = np.arange(440)
    frame = pd.DataFrame({"t": TIMES[steps], "price": np.cos(steps / 9), "y": np.sin(steps / 5)})
    keys = "resample: 10min, targets: y, known_inputs: price"
    rcx.train(frame[:409].assign(y=frame.y[:401]), keys, "horizon: 2")
    frame[401:420].assign(y=frame.y[:410]).to_csv("new.csv", index=False)
    ahead = pd.read_csv(rcx.run("update latest new.csv") / "forecast.csv", parse_dates=["t"])
    assert ahead.t.tolist() == [TIMES[410], TIMES[412]]
    frame[390:404].to_csv("old.csv", index=False)
    assert "not yet full" not in rcx("update latest old.csv").err
    frame[410:411].to_csv("last.csv", index=False)
    learnt = pd.read_csv(rcx.run("update latest last.csv") / "predictions.csv")
    assert learnt.truth.tolist() == pytest.approx([frame.y[409:411].mean()])


def test_with_zeros_left_out_every_id_waits_for_the_same_bin(rcx):
    sales = [
        (TIMES[t], id, 1.0 + t % 3) for t in range(1, 430) for id in "ab" if id == "a" or t < 412
    ]
    frame = pd.DataFrame(sales, columns=["t", "shop", "y"])
    keys = "time: t, id: shop, resample: 20min, duplicates: sum, missing: zero"
    rcx.train(frame[frame.t <= TIMES[400]], keys, rest="phases=[train,online]")
    (new := frame[frame.t > TIMES[400]]).to_csv("new.csv", index=False)
    rows = pd.read_csv(rcx.run("update latest new.csv") / "predictions.csv")
    assert rows.groupby("id").time.max().tolist() == [TIMES[428].isoformat()] * 2
    assert rows.groupby("id").truth.sum().tolist() == new[:-1].groupby("shop").y.sum().tolist()


def test_rows_absent_since_the_last_update_may_be_zeros(rcx, stream):
    frame = pd.read_csv(io.StringIO("\n".join(["t,y", *map(row, range(200))])))
    rcx.train(frame, "missing: zero", rest="phases=[train,online]")
    answers, _ = stream([row(202), row(204)])
    assert answers.step.tolist() == [200, 201, 202, 203, 204]
    assert (answers.truth == 0).tolist() == [True, True, False, True, False]


def test_a_mistyped_year_does_not_make_the_later_rows_old(run, stream):
    lines = [*map(row, range(200, 205)), row(205).replace("2024", "2042"), *map(row, (206, 209))]
    answers, skipped = stream(lines)
    assert (answers.step.tolist(), skipped) == ([200, 201, 202, 203, 204, 206, 209], 1)


def test_a_clock_that_has_moved_for_good_is_followed(run, stream):
    answers, skipped = stream([row(step, late=100 * (step > 203)) for step in range(200, 210)])
    assert (answers.step.tolist(), skipped) == (list(range(200, 210)), 0)


def test_a_long_outage_starts_afresh(rcx, run, stream):
    answers, skipped = stream(map(row, [200, 201, *range(900, 905)]))
    assert pd.to_datetime(answers.time).tolist()[-4:] == TIMES[901:905].tolist()
    assert skipped == 0 and "afresh" in rcx.err


def test_a_bad_sequence_is_skipped(rcx, stream, waves):
    rcx.train(waves, kind="classify")
    new = waves[waves.id.isin(["s1", "s2", "s3"])].assign(x=lambda frame: 1.1 * frame.x)
    new.loc[new.id == "s2", "label"] = "unheard of"
    answers, skipped = stream([",0.5,$x$", *new.to_csv(index=False, header=False).splitlines()])
    assert (answers.id.tolist(), skipped) == (["s1", "s3"], 2)


def test_a_full_stdout_loses_nothing(rcx, run, monkeypatch):
    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(row(200).encode())))
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        assert "stdout: No space" in rcx("update latest -", 1).err
    assert step_reached() == 201


def test_an_idle_stream_checkpoints_and_no_other_update_may_fork_it(rcx, run, monkeypatch):
    monkeypatch.setattr(live, "CHECKPOINT_EVERY", 0.05)
    reading, writing = os.pipe()
    reached, refusals = [], []

    def send():
        with os.fdopen(writing, "w") as pipe:
            for step in range(200, 204):
                print(row(step), file=pipe, flush=True)
                deadline = time.monotonic() + 60
                while step_reached() <= step and time.monotonic() < deadline:
                    time.sleep(0.02)
                reached.append(step_reached())
            for name in ("latest", run):
                command = [sys.executable, "-m", "rcx", "update", name, "train.csv"]
                refusals.append(subprocess.run(command, capture_output=True, text=True))

    (sender := threading.Thread(target=send)).start()
    with os.fdopen(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        rcx("update latest -")
    sender.join()
    assert reached == [201, 202, 203, 204]
    assert [(r.returncode, "another update" in r.stderr) for r in refusals] == [(2, True)] * 2
    assert sorted(Path("runs").iterdir()) == [run, folders.resolve("latest"), Path("runs/latest")]


@posix
@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_saves_even_if_nobody_reads_the_answers(rcx, run, monkeypatch, ending):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(row(200).encode())))
    number = getattr(signal, ending)

    class Stalled(io.StringIO):
        def flush(self):
            signal.raise_signal(number)
            pytest.fail("the signal did not end the wait")

    before = signal.signal(number, signal.default_int_handler)  # as if not under nohup
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", Stalled())
        rcx("update latest -", 130)
    signal.signal(number, before)
    assert step_reached() == 201


@posix
def test_each_row_is_answered_at_once_and_a_closed_terminal_saves(run):
    command = [sys.executable, "-m", "rcx", "update", "latest", "-", "--no-plots"]
    master, terminal = os.openpty()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": terminal}
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL)}
    with subprocess.Popen(command, text=True, **pipes, **heed) as child:
        for step in range(200, 203):
            print(row(step), file=child.stdin, flush=True)
            if step == 200:
                assert child.stdout.readline().startswith("phase,")
            assert child.stdout.readline().split(",")[3] == str(step)
        os.close(terminal), os.close(master)
        child.send_signal(signal.SIGHUP)
        child.wait(60)
    assert step_reached() == 203


def test_escape_codes_in_ids_are_spelt_out_on_stdout_and_kept_in_files(rcx, days, monkeypatch):
    id = "a\x1b[2J\x9b"
    rcx.train(days[:150].assign(shop=id), "id: shop, targets: y")
    days[150:].assign(shop=id).to_csv("new.csv", index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("new.csv").read_bytes())))
    for command in ("predict latest new.csv", "update latest -"):
        assert r"a\x1b[2J\x9b" in rcx(command).out and "\x1b" not in rcx.out + rcx.err
    rcx("predict latest new.csv -o out.csv")
    assert set(pd.read_csv("out.csv").id) == {id}
