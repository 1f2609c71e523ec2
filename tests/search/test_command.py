import gc
import json
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from sweep_scores import TINY

import rcx
from rcx import experiment
from rcx.cli import main
from rcx.data.sine import Sine
from rcx.search import tuning


def scored(**by_leak_rate):
    def validate(config, data):
        score = by_leak_rate[f"at{round(10 * config.reservoir.leak_rate)}"]
        score = score[config.seed] if isinstance(score, list) else score
        return {"status": "diverged" if score is None else "ok", "nrmse": score, "r2": score}

    return validate


def test_the_folder_holds_a_winner_that_can_be_repeated_and_loaded(sweep):
    ended = sweep("tiny.yaml leak_rate=0.2,0.8 ridge=1e-6,1 units=15 --json", plots=True)
    assert ended.code == 0
    files = {"config.yaml", "trials.csv", "best.yaml", "metrics.json", "plots", "best", "log.txt"}
    assert files <= {path.name for path in ended.folder.iterdir()}
    assert (ended.folder / "plots" / "sweep.png").is_file()
    assert list(ended.rows[0])[:5] == [
        "trial",
        "reservoir.leak_rate",
        "readout.ridge",
        "status",
        "score",
    ]
    assert json.loads(ended.out) == ended.metrics | {"run": str(ended.folder)}

    best = min(ended.rows, key=lambda row: float(row["score"]))
    again = rcx.run(ended.folder / "best.yaml")
    assert again.config["reservoir"]["leak_rate"] == float(best["reservoir.leak_rate"])
    assert again.config["readout"]["ridge"] == float(best["readout.ridge"])
    assert again.config["reservoir"]["units"] == 15
    assert again.metrics["phases"] == ended.metrics["phases"]
    np.testing.assert_array_equal(rcx.load("runs/latest").generate(5), again.model.generate(5))

    shutil.rmtree(ended.folder / "plots")
    Path("runs").rename("moved")
    assert main(["plot", "moved/latest", "--format", "svg"]) == 0
    assert Path("moved", ended.folder.name, "plots", "sweep.svg").is_file()


@pytest.mark.parametrize("phase", ["open_loop", "closed_loop", "online"])
def test_shared_work_scores_what_a_separate_run_on_the_validation_span_does(sweep, phase):
    ended = sweep(
        f"tiny.yaml phases=[train,{phase}] leak_rate=0.4,0.9 ridge=1e-4,0.1,auto --seeds 2"
    )
    assert len(ended.rows) == 12
    for row in ended.rows:
        ridge = row["readout.ridge"]
        keys = {"leak_rate": float(row["reservoir.leak_rate"]), "seed": int(row["seed"])}
        keys |= {"ridge": ridge if ridge == "auto" else float(ridge), "phases": ["train", phase]}
        alone = rcx.run(TINY | {"split": {"train": 140, "test": 60}}, keys)
        assert float(row["score"]) == pytest.approx(alone.metrics["phases"][phase]["nrmse"], 1e-7)


def test_the_test_data_never_moves_a_score(sweep, monkeypatch):
    clean, load = sweep("tiny.yaml leak_rate=0.1:0.9"), Sine.load

    def spoilt(self):
        data = load(self)
        data.recordings[0].targets[200:] *= -3
        return data

    monkeypatch.setattr(Sine, "load", spoilt)
    other = sweep("tiny.yaml leak_rate=0.1:0.9")
    assert other.folder != clean.folder
    assert other.table == clean.table
    assert other.metrics["phases"]["open_loop"] != clean.metrics["phases"]["open_loop"]


@pytest.mark.parametrize(("metric", "winner"), [("nrmse", 0.3), ("r2", 0.2)])
def test_a_score_that_is_not_a_number_never_wins(sweep, validations, metric, winner):
    validations.instead = scored(at1=float("nan"), at2=1e9, at3=0.01, at4=0.02, at5=None)
    ended = sweep(f"tiny.yaml leak_rate=0.1:0.5:0.1 --metric {metric} --jobs 1")
    assert ended.code == 0
    assert ended.metrics["sweep"]["best"]["values"] == {"reservoir.leak_rate": winner}
    assert [row["status"] for row in ended.rows] == ["diverged", "ok", "ok", "ok", "diverged"]


def test_seeds_are_ranked_by_a_median_that_counts_failures(sweep, validations):
    validations.instead = scored(
        at1=[0.001, None, None], at2=[0.01, 0.5, 0.6], at3=[None, 0.3, 0.2]
    )
    ended = sweep("tiny.yaml leak_rate=0.1:0.3:0.1 --seeds 3 --jobs 1")
    best = ended.metrics["sweep"]["best"]
    assert (best["values"], best["score"]) == ({"reservoir.leak_rate": 0.3}, 0.3)
    assert (best["low"], best["high"]) == (0.25, None)
    assert rcx.run(ended.folder / "best.yaml").config["seed"] == 1


def test_no_usable_trial_exits_with_1(sweep, validations):
    validations.instead = scored(at1=None, at2=None)
    ended = sweep("tiny.yaml leak_rate=0.1,0.2 --json --jobs 1", plots=True)
    assert (ended.code, json.loads(ended.out)["status"]) == (1, "failed")
    assert "no trial is usable" in ended.err
    assert (ended.folder / "plots" / "sweep.png").is_file()
    assert not (ended.folder / "best").exists()
    assert Path("runs/latest").resolve() == ended.folder.resolve()


def test_a_failing_trial_is_reported_and_the_rest_finish(sweep):
    ended = sweep("tiny.yaml washout=5,5000,10,15,20")
    assert ended.code == 3
    assert [row["status"] for row in ended.rows] == ["ok", "error", "ok", "ok", "ok"]
    assert "Trial 2 (task.washout=5000) failed" in ended.err
    assert "Traceback" not in ended.err
    assert "Traceback" in (ended.folder / "errors" / "trial-2.txt").read_text()
    assert (ended.folder / "best" / "model.npz").is_file()


def test_fail_fast_stops_and_can_be_resumed(sweep):
    ended = sweep("tiny.yaml washout=5,5000,10,15,20 --fail-fast --jobs 1")
    assert (ended.code, len(ended.rows), Path("runs/latest").exists()) == (3, 2, False)
    assert (sweep(f"--resume {ended.folder}").code, len(ended.rows)) == (3, 5)


def test_with_no_config_the_first_line_says_which(sweep):
    first = sweep("leak_rate=0.2,0.4 units=10")
    assert "sine_online" in first.err.splitlines()[0]
    assert main(["run", "tiny.yaml", "units=7", "--no-plots", "--quiet"]) == 0
    second = sweep("leak_rate=0.2,0.4")
    assert "latest" in second.err.splitlines()[0]
    assert rcx.run(second.folder / "best.yaml").config["reservoir"]["units"] == 7


def test_a_sweep_block_does_what_the_command_line_does(sweep):
    block = "sweep:\n  seed: 3\n  units: 10:12\n  readout: {ridge: [1e-3, 1e-1]}\n  metric: mae\n"
    lines = "".join(f"{name}: {json.dumps(value)}\n" for name, value in TINY.items())
    Path("block.yaml").write_text(lines + block)
    typed = sweep("tiny.yaml seed=3 units=10:12 ridge=1e-3,1e-1 --metric mae")
    assert sweep("block.yaml").table == typed.table
    assert len(sweep("block.yaml reservoir.units=9").rows) == 2


def test_open_keys_are_chosen_once_before_the_sweep_unless_they_are_swept(sweep, monkeypatch):

    asked = []

    def resolve(config, data):
        asked.append((config.auto, config.reservoir.leak_rate))
        return config.override({"spectral_radius": 0.77})

    monkeypatch.setattr(tuning, "resolve", resolve)
    open_keys = {"units": 12, "leak_rate": "auto", "spectral_radius": "auto"}
    Path("open.yaml").write_text(json.dumps(TINY | {"reservoir": open_keys}))
    ended = sweep("open.yaml leak_rate=0.2,0.4,0.6")
    assert sweep(f"open.yaml leak_rate=0.2,0.4,0.6 --resume {ended.folder}").code == 0
    assert asked == [(("reservoir.spectral_radius",), 0.4)]
    assert ended.table == sweep("tiny.yaml leak_rate=0.2,0.4,0.6 spectral_radius=0.77").table


def test_a_dry_run_lists_the_trials_and_writes_nothing(sweep):
    ended = sweep("tiny.yaml leak_rate=0.1,0.2 --seeds 2 --dry-run")
    assert ended.out.splitlines()[-1] == "4 reservoir.leak_rate=0.2 seed=1"
    assert (ended.code, Path("runs").exists()) == (0, False)
    assert len(json.loads(sweep("tiny.yaml seed=1:10 --dry-run --json").out)["trials"]) == 10


def test_a_key_is_left_out_for_a_kind_that_lacks_it(sweep):
    ended = sweep("tiny.yaml phases=[train,online] readout=lms,rls forgetting=0.9,1")
    scores = [row["score"] for row in ended.rows]
    assert (ended.code, len(set(scores[:2])), len(set(scores[2:]))) == (0, 1, 2)


def test_swept_data_is_loaded_once_for_each_value_and_for_the_winner(sweep, monkeypatch):
    loads, load = [], Sine.load
    monkeypatch.setattr(Sine, "load", lambda self: loads.append(self.noise) or load(self))
    ended = sweep("tiny.yaml leak_rate=0.3,0.9 data.noise=0.5,0.001 --jobs 1")
    assert sorted(loads) == [0.001, 0.001, 0.01, 0.5]
    assert ended.metrics["phases"]["open_loop"]["nrmse"] < 0.1


def test_classes_are_ranked_by_accuracy(sweep):
    random = np.random.default_rng(0)
    rows = [[label, *random.normal(label, 1, 8)] for label in [0, 1] * 40]
    np.savetxt("levels.tsv", rows, delimiter="\t", fmt="%g")
    Path("levels.yaml").write_text(
        "data: {kind: sequences, path: levels.tsv}\nreservoir: {units: 9}"
    )
    ended = sweep("levels.yaml input_scaling=1e-9,0.5 ridge=0.1")
    assert ended.metrics["sweep"]["metric"] == "accuracy"
    assert ended.metrics["sweep"]["best"]["values"] == {"reservoir.input_scaling": 0.5}


def test_100_trials_take_the_memory_of_5(sweep):
    def peak(count):
        gc.collect()
        tracemalloc.start()
        keys = f"data.samples=6000 split.train=5000 units=60 leak_rate=0.01:{count / 100}:0.01"
        assert len(sweep(f"tiny.yaml {keys} --jobs 1").rows) == count
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(2)  # imports
    assert peak(100) < 1.25 * peak(5)


def test_run_with_seeds_sums_up_separate_runs(tiny):
    spread = rcx.run(tiny, {"seed": 2}, seeds=3).metrics["seeds"]
    runs = [experiment.run(tiny.override({"seed": seed})) for seed in (2, 3, 4)]
    scores = [run.metrics["phases"]["open_loop"]["nrmse"] for run in runs]
    found = spread["phases"]["open_loop"]["nrmse"]
    assert found["values"] == pytest.approx(scores)
    quartiles = np.quantile(scores, [0.25, 0.5, 0.75])
    assert [found["low"], found["median"], found["high"]] == pytest.approx(quartiles)


def test_a_key_that_made_no_difference_is_named(sweep):
    ended = sweep("tiny.yaml leak_rate=0.2,0.8 noise_std=0.1,0.2 --quiet")
    assert ended.code == 0
    assert ended.err.startswith("readout.noise_std made no difference")
    assert "leak_rate" not in ended.err
