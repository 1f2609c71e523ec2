"""From a sweep to a paper: every metric, tests of every trial, remarks, and `rcx.sweep`."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sweep_scores import TINY

import rcx
from rcx import experiment
from rcx.cli import main
from rcx.data.sine import Sine
from rcx.errors import ConfigError

STUDY = "tiny.yaml leak_rate=0.3,0.9 activation=tanh,relu --seeds 3 --jobs 1"


def test_the_table_holds_every_metric_of_the_validation_and_none_of_the_test(sweep, tiny):
    row = sweep("tiny.yaml seed=1,2").rows[1]
    scores = experiment.validate(tiny.override({"seed": 2}), tiny.data.load())
    found = {name: float(cell) for name, cell in row.items() if "." in name}
    assert found == {f"validation.{k}": v for k, v in scores.items() if isinstance(v, float)}
    assert {"validation.rmse", "validation.mae", "validation.r2"} < found.keys()


def test_a_signed_metric_ranks_nothing(sweep):
    ended = sweep("tiny.yaml seed=1,2 --metric bias")  # the least would be the most negative
    assert (ended.code, "no 'bias' to rank by" in ended.err) == (2, True)


def test_test_all_gives_each_trial_the_scores_of_its_own_run(sweep):
    ended = sweep(f"{STUDY} --test-all", plots=True)
    best = ended.metrics["sweep"]["best"]["values"]
    for row in ended.rows[::5]:
        keys = {key: row[f"reservoir.{key}"] for key in ("leak_rate", "activation")}
        alone = rcx.run(TINY, keys | {"seed": int(row["seed"])}).metrics["phases"]
        assert float(row["open_loop.mae"]) == pytest.approx(alone["open_loop"]["mae"])
    spread = rcx.run(TINY, best, seeds=3).metrics["seeds"]["phases"]["open_loop"]["nrmse"]
    found = ended.metrics["seeds"]["phases"]["open_loop"]["nrmse"]
    assert found["values"] == pytest.approx(spread["values"])
    assert (ended.folder / "plots" / "sweep_test.png").is_file()


def test_what_happens_on_the_test_data_moves_no_rank(sweep, monkeypatch):
    plain, load, run = sweep(STUDY), Sine.load, experiment.run

    def spoilt(self):
        data = load(self)
        data.recordings[0].targets[200:] *= -3
        return data

    def failing(config, data):
        if config.seed:
            raise MemoryError("in the test")
        return run(config, data)

    monkeypatch.setattr(Sine, "load", spoilt)
    monkeypatch.setattr(experiment, "run", failing)
    tested = sweep(f"{STUDY} --test-all")
    assert (tested.code, tested.metrics["sweep"]) == (0, plain.metrics["sweep"])
    assert [row["score"] for row in tested.rows] == [row["score"] for row in plain.rows]
    assert [bool(row["open_loop.nrmse"]) for row in tested.rows] == [True, False, False] * 4
    assert "in the test" in tested.rows[1]["message"]


def test_test_all_is_resumed_and_needs_a_test(sweep):
    ended = sweep("tiny.yaml seed=1:3 --test-all")
    whole = ended.table
    (ended.folder / "trials.csv").write_text(whole[:-9])
    (ended.folder / "metrics.json").unlink()
    assert (sweep(f"--resume {ended.folder}").code, ended.table) == (0, whole)
    assert "began" in sweep(f"--resume {sweep('tiny.yaml seed=1,2').folder} --test-all").err
    assert sweep("tiny.yaml seed=1:3 phases=[train] --test-all").code == 2


@pytest.mark.parametrize(
    ("values", "optimum", "said"),
    [
        ("0.2,0.4,0.6", 0.1, "the lowest"),
        ("0.6,0.2,0.4", 0.9, "the highest"),
        ("0.2:0.6 --search random --trials 40", 0.9, "near the highest"),
        ("0.2,0.4,0.6", 0.4, None),
        ("0.5,0.75,1", 1, None),  # no leak rate is higher
        ("0.25,0.75,1", 0.5, None),  # a value inside is as good
    ],
)
def test_a_winner_at_the_edge_is_remarked_on(sweep, validations, values, optimum, said):
    def validate(config, data):
        return {"status": "ok", "nrmse": abs(config.reservoir.leak_rate - optimum)}

    validations.instead = validate
    ended = sweep(f"tiny.yaml leak_rate={values} --jobs 1 --quiet")
    assert f"reservoir.leak_rate is {said}" in ended.err if said else not ended.err


def test_a_studys_table_has_every_point_with_its_quartiles(sweep, capsys):
    trials = pd.DataFrame(sweep(f"{STUDY} --test-all").rows)
    assert main(["show", "--table", "csv"]) == 0
    rows = list(csv.DictReader(io.StringIO(capsys.readouterr().out)))
    assert [row["activation"] for row in rows] == ["tanh", "relu"] * 2
    for data, column in ("validation", "score"), ("test", "open_loop.nrmse"):
        found = [[float(row[f"{data} {name}"]) for row in rows] for name in ("Q1", "NRMSE", "Q3")]
        scores = trials[column].to_numpy(float).reshape(4, 3)
        np.testing.assert_allclose(found, np.quantile(scores, [0.25, 0.5, 0.75], axis=1))


def test_python_gets_the_commands_result_and_writes_nothing(sweep):
    values = {"leak_rate": np.array([0.3, 0.9]), "activation": ("tanh", "relu"), "units": 12}
    result = rcx.sweep(TINY, values, seeds=3, test_all=True)
    assert not Path("runs").exists()
    ended = sweep(f"{STUDY} --test-all")
    stored = pd.read_csv(ended.folder / "trials.csv").assign(message="")
    pd.testing.assert_frame_equal(result.trials, stored, check_dtype=False)
    assert result.best.metrics["phases"] == ended.metrics["phases"]
    assert result.metrics["sweep"] == ended.metrics["sweep"]
    assert result.best.frame().shape == pd.read_csv(ended.folder / "best/predictions.csv").shape
    assert list(result.figures()) == ["sweep", "sweep_test"]
    assert "12 trials" in repr(result)


def test_python_sweeps_a_data_frame_and_its_keys():
    steps = np.arange(300)
    frame = pd.DataFrame({"smooth": np.sin(steps / 5), "rough": steps**2 % 17})
    values = {"targets": ["rough", "smooth"], "units": range(8, 10), "ridge": "1e-6"}
    result = rcx.sweep({"reservoir": {}}, values, table=frame)
    assert list(result.trials["status"]) == ["ok"] * 4
    assert result.best.config["data"]["targets"] == ["smooth"]


@pytest.mark.parametrize(
    ("values", "options", "said"),
    [
        ("leak_rate=0.1:0.9", {}, "a dict of"),
        ({"leak_rate": object()}, {}, "cannot be swept"),
        ({"leak_rate": [0.1, float("nan")]}, {}, "leak_rate"),
        ({"leak_rate": 0.3}, {}, "nothing to sweep"),
        ({"leak_rate": "0.1:0.9"}, {"jobs": 0}, "jobs"),
        ({"leak_rate": "0.1:0.9"}, {"search": "best"}, "search"),
    ],
)
def test_python_refuses_a_mistake_in_words(values, options, said):
    with pytest.raises(ConfigError, match=said):
        rcx.sweep(TINY, values, **options)


def test_python_still_gets_the_trials_when_none_is_usable():
    result = rcx.sweep(TINY, {"washout": [5000, 6000]})
    assert list(result.trials["status"]) == ["error"] * 2
    with pytest.raises(rcx.RcxError, match="no trial is usable"):
        result.best  # noqa: B018
