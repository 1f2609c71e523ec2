"""Local reservoirs against plain models of each window."""

import cases
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import rcx
from rcx.errors import ConfigError
from rcx.reservoirs.local import Local

RNG = np.random.default_rng(0)
FIELD = np.sin(np.arange(121)[:, None] / 3 + 2 * np.pi * np.arange(7) / 7)
FIELD += RNG.normal(0, 0.05, FIELD.shape)
INPUTS, TARGETS = np.column_stack([FIELD[:-1], RNG.normal(size=120)]), FIELD[1:]
# Windows of 3 with an overlap of 1, and the one further input. The last repeats two channels.
READS = [[6, 0, 1, 2, 3, 7], [2, 3, 4, 5, 6, 7], [3, 4, 5, 6, 0, 7]]
OWNS = [[0, 1, 2], [3, 4, 5], [4, 5, 6]]
both = pytest.mark.parametrize("shared", [False, True])


def trained(shared):
    reservoir = Local(units=9, window=3, overlap=1, shared=shared, squared=True)
    readout = rcx.Bayesian(ridge=0.1, increments=True)
    return rcx.Model(reservoir, readout).fit(INPUTS[:80], TARGETS[:80], washout=5)


class Twin:
    def __init__(self, network, shared):
        self.nets = [naive.Net(network) for _ in READS]
        rows = [net.run(INPUTS[:80, own])[5:] for net, own in zip(self.nets, READS, strict=True)]
        wanted = [(TARGETS - FIELD[:-1])[5:80, own] for own in OWNS]
        if shared:
            self.readouts = [naive.Regression(np.vstack(rows), np.vstack(wanted), 0.1)] * 3
        else:
            self.readouts = [naive.Regression(*own, 0.1) for own in zip(rows, wanted, strict=True)]

    def step(self, u, target=None):
        rows = [net.step(u[own]) for net, own in zip(self.nets, READS, strict=True)]
        windows, y = list(zip(self.readouts, rows, OWNS, strict=True)), np.empty(7)
        for readout, phi, own in windows:
            y[own] = u[own] + readout.predict(phi)
        for readout, phi, own in windows if target is not None else ():
            readout.learn(phi, target[own] - u[own])
        return y


@both
def test_windows_predict_learn_and_run_free_as_their_naive_twins(shared, tmp_path):
    model = trained(shared)
    twin = Twin(model.network, shared)
    expected = [twin.step(u) for u in INPUTS[80:90]]
    assert_allclose(model.fork().predict(INPUTS[80:90], return_std=True)[0], expected, atol=1e-10)
    assert_allclose(model.predict(INPUTS[80:90]), expected, atol=1e-10)
    expected = [*map(twin.step, INPUTS[90:100], TARGETS[90:100])]
    assert_allclose(model.update(INPUTS[90:100], TARGETS[90:100]), expected, atol=1e-10)
    model.save(tmp_path / "model.npz")
    free = [TARGETS[99]]
    for known in INPUTS[100:110, 7]:
        free.append(twin.step(np.append(free[-1], known)))
    for each in model, rcx.load(tmp_path / "model.npz"):
        assert_allclose(each.generate(10, INPUTS[100:110, 7:]), free[1:], atol=1e-9)


@given(st.integers(1, 40), st.integers(1, 12), st.integers(0, 25))
def test_every_channel_is_predicted_by_a_window_that_reads_it_once(field, window, overlap):
    reads, owns = Local(window=window, overlap=overlap).windows(field + 1, field)
    assert_array_equal(np.unique(owns), np.arange(field))
    for read, own in zip(reads, owns, strict=True):
        assert len(set(read)) == len(read) == min(window + 2 * overlap, field) + 1
        assert {*own, field} <= set(read)


@both
def test_a_field_is_forecast_in_every_phase(shared):
    reservoir = {"kind": "local", "units": 20, "window": 2, "overlap": 1, "shared": shared}
    phases = ["train", "open_loop", "closed_loop", "online"]
    result = cases.run(cases.series(FIELD), reservoir=reservoir, phases=phases, task={"horizon": 5})
    for scores in result.metrics["phases"].values():
        assert scores["rmse"] < 0.5 * scores["baseline"]["rmse"]
    scales = result.fitted.first.preprocessor.inputs.scale
    assert (np.ptp(scales) == 0) == shared


def test_what_is_no_field_is_refused():
    with pytest.raises(ConfigError, match="an input for each"):
        rcx.Model(Local(), rcx.Ridge()).fit(FIELD[:, :2], FIELD)
    with pytest.raises(ConfigError, match="input_band"):
        cases.run(cases.waves(), "classify", reservoir={"kind": "local", "window": 1})
