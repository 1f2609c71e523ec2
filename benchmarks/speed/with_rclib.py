"""rclib's side: the functions of `ours`, where rclib has the means."""

import sys

import numpy as np
from rclib import ESN, readouts, reservoirs

from benchmarks.speed import shared
from benchmarks.speed.cases import CASES, INPUT, LEAK, ONLINE_RIDGE, RADIUS, RIDGE, WASHOUT
from benchmarks.speed.shared import Unsupported, nrmse

# Against these it runs its one kind of reservoir, which does the same work or less.
ALIKE = ({"topology": "random"}, {"leak": "inside"}, {"density": 1}, {})


def _model(case, readout=None, seed=0, leak=LEAK):
    kind = case.keys.get("kind", "esn")
    if kind == "esn" and case.keys not in ALIKE:
        raise Unsupported
    model = ESN("parallel" if kind == "parallel" else "serial")
    if kind not in ("esn", "parallel", "ngrc"):  # in a deep one, its readout sees the last layer
        raise Unsupported
    for layer in range(case.keys.get("layers", 1)):
        settings = case.units, RADIUS, case.density, leak, INPUT
        sparse = reservoirs.RandomSparse(*settings, include_bias=True, seed=seed + layer)
        model.add_reservoir(reservoirs.Nvar(2, 2) if kind == "ngrc" else sparse)
    model.set_readout(readout or readouts.Ridge(RIDGE, include_bias=True))
    return model


def _trained(case):
    u, y = case.series()
    model = _model(case)
    model.fit(u[:2000], y[:2000], WASHOUT)
    return model, u, y


def predict(case):
    model, u, y = _trained(case)
    return lambda: nrmse(model.predict(u[: case.steps])[-200:], y[: case.steps][-200:])


def generate(case):
    model, u, y = _trained(case)

    def work():
        model.reset_reservoirs()
        return nrmse(model.predict_generative(u[1900:2001], case.steps)[:50], y[2000:2050])

    return work


def fit(case, seeds=1):
    u, y = case.series()
    _model(case)

    def member(seed):
        model = _model(case, seed=seed)
        model.fit(u[:-200], y[:-200], WASHOUT)
        return model.predict(u[-200:], reset_state_before_predict=False)

    return lambda: nrmse(np.mean([member(seed) for seed in range(seeds)], axis=0), y[-200:])


def ensemble(case):
    return fit(case, seeds=5)


def label(case):
    (u, labels), kept = shared.sines_and_squares(case), case.steps

    def work():
        model = _model(case)
        model.fit(u[:kept], np.eye(2)[labels[:kept]], 0)
        scores = model.predict(u[kept:], reset_state_before_predict=False)
        return float((scores.argmax(axis=1) != labels[kept:]).mean())

    return work


def _online(case, readout=None):
    u, y = case.series()
    model = _model(case, readout or readouts.Rls(1.0, ONLINE_RIDGE, include_bias=True))
    for t in range(200):
        model.partial_fit(u[t : t + 1], y[t : t + 1])
    return model, u, y


def update(case, readout=None):
    """Its mini-batch solver gives no prediction before each sample, so it goes one at a time."""
    model, u, y = _online(case, readout)

    def work():
        out = []
        for t in range(200, len(u)):
            out.append(model.predict_online(u[t : t + 1]))
            model.partial_fit(None, y[t : t + 1])
        return nrmse(out[-200:], y[-200:])

    return work


update_singly = update


def lms(case):
    return update(case, readouts.Lms(shared.LMS_RATE, include_bias=True))


def learn_in_loop(case):
    model, u, y = _online(case)

    def work():
        model.reset_reservoirs()
        model.predict(u[100:200])
        out = [u[200:201]]
        for t in range(200, len(u)):
            out.append(model.predict_online(out[-1]))
            model.partial_fit(None, y[t : t + 1])
        return nrmse(out[1:11], y[200:210])

    return work


def _trial(case, y, kept, leak, ridge, seed):
    model = _model(case, readouts.Ridge(ridge, include_bias=True), seed, leak)
    model.fit(y[: kept - 1], y[1:kept], WASHOUT)
    return nrmse(model.predict(y[kept - 1 : -1], reset_state_before_predict=False), y[kept:])


def sweep(case):
    return shared.process("with_rclib", str(CASES.index(case)))


if __name__ == "__main__":
    print(shared.sweep_by_trials(CASES[int(sys.argv[1])], _trial))
