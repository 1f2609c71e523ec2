from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from rcx import component
from rcx.cli import main
from rcx.config import load
from rcx.readers import files
from rcx.tasks.regress import Regress

DAYS = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=60), "y": np.sin(np.arange(60))})


@pytest.fixture
def init(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def init(frame, *words, **saving):
        frame.to_csv("a.csv", **{"index": False} | saving)
        return load("a.yaml") if main(["init", "a.csv", *words]) == 0 else None

    return init


def test_two_columns_may_tell_series_apart(init):
    parts = [DAYS.assign(store=store, item=item) for store in (1, 2) for item in (1, 2, 3)]
    data = init(pd.concat(parts)).data
    assert (data.id, data.targets) == ("store,item", ("y",))


def test_a_short_second_series_is_found_by_its_id(init):
    assert init(pd.concat([DAYS.assign(id="a"), DAYS[:4].assign(id="b")])).data.id == "id"


def test_the_index_that_pandas_writes_is_no_target(init):
    assert init(DAYS.sample(frac=1, random_state=0), index=True).data.targets == ("y",)


@pytest.mark.parametrize(("scale", "codes"), [(1, ("-999",)), (900, ())])
def test_nines_are_a_gap_only_far_below_the_other_values(init, scale, codes):
    data = init(DAYS.assign(y=(scale * DAYS.y).mask(DAYS.index == 9, -999))).data
    assert data.missing_values == codes
    assert (data.load().recordings[0].targets.min() == -999) == (not codes)


def test_values_are_not_carried_over_most_times_unless_asked(init, capsys):
    hours = pd.date_range("2024-01-01", periods=240, freq="h")
    frame = pd.DataFrame({"time": hours, "y": np.sin(np.arange(240))})[hours.day % 5 == 1]
    assert init(frame) is None
    assert "data.time=false" in capsys.readouterr().err
    assert init(frame, "missing=carry").data.missing == "carry"


def test_labels_are_found_in_a_file_that_needs_a_key(init):
    frame = DAYS.assign(id=DAYS.index // 6, label=np.repeat(["up", "down"], 30))
    assert init(frame, "encoding=utf-16", encoding="utf-16").task.kind == "classify"


def test_a_pattern_stays_in_the_config(init):
    frame = DAYS.assign(v1=DAYS.y**2, v2=DAYS.y**3)
    assert init(frame, "--task", "regress", "--inputs", "v*").data.inputs == ("v*",)


def test_the_task_may_be_a_plug_ins(init, monkeypatch):
    monkeypatch.setitem(component._registered, "task", component.kinds("task"))

    class Own(Regress):
        kind = "own"

    config = init(DAYS.assign(u=np.cos(np.arange(60))), "--task", "own", "--target", "y")
    assert (config.task.kind, config.data.inputs) == ("own", ("u",))


@pytest.mark.parametrize(
    ("frame", "words", "task"),
    [
        (DAYS.assign(y=DAYS.y.mask(DAYS.index == 9, -999)), (), "forecast"),
        (DAYS.assign(id=DAYS.index // 6, label=np.repeat(["up", "down"], 30)), (), "classify"),
        (DAYS.assign(u=DAYS.y**2), ("--task", "regress"), "regress"),
    ],
)
def test_a_file_is_parsed_once(init, monkeypatch, frame, words, task):
    monkeypatch.setattr(files, "read_text", parser := Mock(wraps=files.read_text))
    assert (init(frame, *words).task.kind, parser.call_count) == (task, 1)


def test_inputs_to_test_on_ask_for_a_task_that_needs_no_past_targets(init):
    frame = DAYS.assign(u=DAYS.y**2, u2=DAYS.y**3, y2=-DAYS.y)
    config = init(frame, "--target", "y", "test_inputs=u2", "test_targets=y2")
    assert (config.task.kind, config.data.inputs) == ("regress", ("u",))
