"""rcx's side. Each function prepares a case and returns the work to time, which gives its error."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import yaml

import rcx
from benchmarks.speed import shared
from benchmarks.speed.cases import BIAS, INPUT, LEAK, ONLINE_RIDGE, RADIUS, RIDGE, WASHOUT
from benchmarks.speed.shared import nrmse
from rcx.component import lookup
from rcx.models.facades.classifier import Classifier
from rcx.models.facades.ensemble import Ensemble
from rcx.models.pooling import Pooling
from rcx.network.topologies import recurrent

SETTINGS = {
    "leak_rate": LEAK,
    "spectral_radius": RADIUS,
    "input_scaling": INPUT,
    "bias_scaling": BIAS,
}


def _reservoir(case):
    keys = dict(case.keys)
    kind = lookup("reservoir", keys.pop("kind", "esn"))
    shared = {"units": case.units} | SETTINGS
    return kind(**{key: shared[key] for key in shared if key in kind.model_fields} | keys)


def _model(case, readout=None, seed=0):
    recurrent.cache_clear()  # else only the first repeat would draw its weights
    return rcx.Model(_reservoir(case), readout or rcx.Ridge(ridge=RIDGE), seed)


def _trained(case, readout=None):
    u, y = case.series()
    return _model(case, readout).fit(u[:2000], y[:2000], WASHOUT), u, y


def predict(case):
    model, u, y = _trained(case)
    return lambda: nrmse(model.reset().predict(u[: case.steps])[-200:], y[: case.steps][-200:])


def generate(case):
    model, _, y = _trained(case)
    return lambda: nrmse(model.fork().generate(case.steps)[:50], y[2000:2050])


def fit(case, make=_model):
    u, y = case.series()
    return lambda: nrmse(make(case).fit(u[:-200], y[:-200], WASHOUT).predict(u[-200:]), y[-200:])


def ensemble(case):
    return fit(case, lambda case: Ensemble([_model(case, seed=seed) for seed in range(5)]))


def update(case, readout=None):
    u, y = case.series()
    model = _model(case, readout or rcx.RLS(ridge=ONLINE_RIDGE))
    model.update(u[:200], y[:200])
    return lambda: nrmse(model.update(u[200:], y[200:])[-200:], y[-200:])


def lms(case):
    return update(case, rcx.LMS(learning_rate=shared.LMS_RATE, normalized=False))


def update_singly(case):
    u, y = case.series()
    model = _model(case, rcx.RLS(ridge=ONLINE_RIDGE))
    model.update(u[:200], y[:200])

    def work():
        out = [model.update(u[t : t + 1], y[t : t + 1])[0] for t in range(200, len(u))]
        return nrmse(out[-200:], y[-200:])

    return work


def learn_in_loop(case):
    u, y = case.series()
    model = _model(case, rcx.RLS(ridge=ONLINE_RIDGE))
    model.update(u[:200], y[:200])

    def work():
        model.reset().predict(u[100:200])
        return nrmse(model.generate(case.steps, targets=y[200:])[:10], y[200:210])

    return work


def label(case):
    """Through the task, which also scales the data and tabulates each class's score."""
    from rcx import config, experiment
    from rcx.data.base import Recording, Series

    u, labels = shared.sines_and_squares(case)
    data = Series([Recording.of(labels[:, None] * 1.0, u)], ["wave"], ["u"], classes=["0", "1"])
    blocks = {"reservoir": {"units": case.units, **SETTINGS}, "readout": {"ridge": RIDGE}}
    settings = config.load({"data": "sine_square", "split": {"train": case.steps}} | blocks)

    def work():
        recurrent.cache_clear()
        train, test = experiment.divide(settings, data)
        rows = settings.task.apply(experiment.fit(settings, train), "test", test)[0]
        return float(rows.mistaken.mean())

    return work


def _classifier(case, sequences, pooling):
    model = Classifier(_reservoir(case), rcx.Ridge(ridge=1.0))
    model.pooling = pooling
    return model.fit(sequences.take(slice(100)), scale=False)


def image_states(case):
    from rcx.data.base import Sequences

    images, labels = shared.images()
    lengths, ids = np.full(len(images), 28), np.arange(len(images)).astype(str)
    data = Sequences(images[:, None], lengths, labels, list("0123456789"), ids, divisor=255.0)
    model = _classifier(case, data, Pooling(precision="float32"))
    return lambda: shared.Later(shared.image_error, model.features(data)[:, 1:], labels)


def image_columns(case):
    overrides = {"split.test": shared.COLUMN_TESTS}
    return lambda: 1 - rcx.run("mnist_columns", overrides).metrics["phases"]["test"]["accuracy"]


def bidirectional(case):
    from rcx.models.facades.arrays import as_sequences

    sequences, labels = shared.waves(case)
    data = as_sequences(sequences, labels, ["0", "1"])
    model = _classifier(case, data, Pooling(bidirectional=True))
    return lambda: shared.Later(shared.image_error, model.features(sequences)[:, 1:], labels)


def _command(folder, *words):
    command = [sys.executable, "-m", "rcx", *words, "--json", "--quiet"]
    return json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)


def sine_process(case):
    def work():
        with tempfile.TemporaryDirectory() as folder:
            plots = ["--no-plots"] * (case.note == "no plots")
            return _command(folder, "run", "sine_online", *plots)["phases"]["online"]["nrmse"]

    return work


def first_run(case):
    def work():
        with tempfile.TemporaryDirectory() as folder:
            os.environ["NUMBA_CACHE_DIR"] = folder  # as empty as after an install
            return _command(folder, "run", "sine_online")["phases"]["online"]["nrmse"]

    return work


def wide_table(case):
    """An untouched `init` and `run`: each target mixes three cycles, a regression's inputs."""
    rng, steps = np.random.default_rng(0), np.arange(case.steps)[:, None]
    cycles = np.sin(steps / [1.9, 3.3, 8.2])
    targets = rng.normal(cycles @ rng.normal(size=(3, case.channels)), 0.1)
    names = [f"y{index}" for index in range(case.channels)]
    keys = ["--horizon", "12"] if case.note == "forecast" else ["--inputs", "a,b,c"]

    def work():
        with tempfile.TemporaryDirectory() as folder:
            header = {"header": ",".join([*"abc", *names]), "comments": ""}
            np.savetxt(Path(folder, "t.csv"), np.hstack([cycles, targets]), "%.5f", ",", **header)
            _command(
                folder, "init", "t.csv", "--task", case.note, "--target", ",".join(names), *keys
            )
            return [*_command(folder, "run", "t.yaml")["phases"].values()][-1]["nrmse"]

    return work


def sweep(case):
    leaks, ridges, seeds = shared.grid(case)
    config = {
        "data": {"kind": "sine", "samples": case.steps + 200, "periods": 270, "noise": 0.003},
        "split": {"train": case.steps},
        "task": {"kind": "forecast", "washout": WASHOUT, "scale": "none"},
        "reservoir": {"units": case.units, **SETTINGS},
        "phases": ["train", "open_loop"],
    }
    axes = {"leak_rate": leaks, "ridge": ridges, "seed": seeds}
    words = [f"{key}={','.join(map(str, values))}" for key, values in axes.items()]

    def work():  # with no figure, as the peers' loops draw none
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "sweep.yaml").write_text(yaml.safe_dump(config))
            return _command(folder, "sweep", "sweep.yaml", "--no-plots", *words)["sweep"]["best"][
                "score"
            ]

    return work
