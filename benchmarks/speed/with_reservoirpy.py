"""ReservoirPy's side: the functions of `ours`, on its NumPy back end or, with BACKEND=jax, JAX."""

import os
import sys
from functools import partial

import numpy as np
from reservoirpy import mat_gen
from scipy import sparse

from benchmarks.speed import shared
from benchmarks.speed.cases import BIAS, CASES, INPUT, LEAK, ONLINE_RIDGE, RADIUS, RIDGE, WASHOUT
from benchmarks.speed.shared import Unsupported, nrmse

JAX = os.environ.get("BACKEND") == "jax"
if JAX:
    import jax

    jax.config.update("jax_enable_x64", True)
    from reservoirpy.jax import mat_gen, nodes
else:
    from reservoirpy import nodes


def _small_world(units, *shape, **keys):
    return mat_gen.small_world(
        units, units, nb_close_neighbours=10, proba_rewire=0.1, sr=RADIUS, seed=0
    )


def _topology(case):
    """ReservoirPy's own generator where it has a sparse one, else a matrix of the same kind."""
    name, units = case.keys.get("topology", "random"), case.units
    if name in ("ring", "delay_line"):
        W = sparse.eye_array(units, k=-1, format="lil")
        W[0, -1] = name == "ring"
    elif name == "orthogonal":
        W = _rotation(units, 10)
    else:
        return {"W": _small_world} if name == "small_world" else {}
    return {"W": _given(RADIUS * W)}


def _rotation(units, size):
    rng = np.random.default_rng(0)
    blocks = np.linalg.qr(rng.normal(size=(units // size, size, size)))[0]
    return sparse.csr_array(sparse.block_diag(blocks))[:, rng.permutation(units)]


def _given(matrix):
    if JAX:
        from jax.experimental.sparse import BCOO

        return lambda *shape, **keys: BCOO.from_scipy_sparse(matrix.tocoo())
    return matrix.tocsr()


def _reservoir(case, seed=0, leak=LEAK):
    """Where it lacks a component, the plain reservoir stands in, which does less work."""
    keys = case.keys
    if "slowest_leak_rate" in keys:
        leak = np.geomspace(leak, keys["slowest_leak_rate"], case.units)
    settings = {
        "lr": leak,
        "sr": RADIUS,
        "input_scaling": INPUT,
        "Win": mat_gen.uniform,
        "input_connectivity": keys.get("input_band", case.channels) / case.channels,
        "rc_connectivity": case.density,
        "bias": np.random.default_rng(seed).uniform(-BIAS, BIAS, case.units),
        "activation": keys.get("activation", "tanh"),
        "seed": seed,
    } | _topology(case)
    if keys.get("kind") == "es2n":  # with a sparse rotation as in rcx: its own is dense
        del settings["lr"]
        return nodes.ES2N(case.units, proximity=0.3, O=_given(_rotation(case.units, 4)), **settings)
    if keys.get("kind") == "spiking":  # one tick a step and no filter, so it does less work
        del settings["bias"], settings["activation"]
        return nodes.LIF(case.units, inhibitory=0.5, **settings | {"input_scaling": 10.0})
    if "plasticity" in keys:
        return nodes.IPReservoir(case.units, sigma=keys["plasticity"], **settings)
    return nodes.Reservoir(case.units, **settings)


def _states(case, seed=0, leak=LEAK):
    """A function from inputs (and targets, for teacher forcing) to features, which keeps state."""
    kind, count = case.keys.get("kind", "esn"), case.keys.get("layers", 1)
    layers = [_reservoir(case, seed + layer, leak) for layer in range(count)]
    layers = [nodes.NVAR(delay=2, order=2)] if kind == "ngrc" else layers

    def run(u, y=None):
        if "feedback_scaling" in case.keys:  # the last target is this input
            u = np.hstack([u, case.keys["feedback_scaling"] * u])
        if "plasticity" in case.keys and y is not None:
            layers[0].fit(u)
        parts = []
        for layer in layers:
            parts.append(layer.run(parts[-1] if kind == "deep" and parts else u))
        parts += [parts[0] ** 2] if "squared" in case.keys else []
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    return run


def _trained(case):
    u, y = case.series()
    reservoir = _reservoir(case)
    readout = nodes.Ridge(RIDGE).fit(reservoir.run(u[:2000]), y[:2000], warmup=WASHOUT)
    return reservoir, readout, u, y


def predict(case):
    reservoir, readout, u, y = _trained(case)
    steps = slice(case.steps)
    return lambda: nrmse(readout.run(reservoir.run(u[steps]))[-200:], y[steps][-200:])


def generate(case):
    reservoir, readout, u, y = _trained(case)
    start = reservoir.state
    if JAX:  # one compiled scan over its own step functions

        def step(carry, _):
            state = reservoir._step(*carry)
            out = readout._step({}, state["out"])["out"]
            return (state, out), out

        scan = jax.jit(lambda: jax.lax.scan(step, (start, u[2000]), length=case.steps)[1])
        return lambda: nrmse(np.asarray(scan())[:50], y[2000:2050])

    def work():
        reservoir.state, out = start, [u[2000]]
        for _ in range(case.steps):
            out.append(readout(reservoir(out[-1])))
        return nrmse(out[1:51], y[2000:2050])

    return work


def _forecast(case, u, y, kept, leak=LEAK, ridge=RIDGE, seed=0):
    states = _states(case, seed, leak)
    readout = nodes.Ridge(ridge).fit(states(u[:kept], y[:kept]), y[:kept], warmup=WASHOUT)
    return np.asarray(readout.run(states(u[kept:])))


def fit(case, seeds=1):
    u, y = case.series()
    member = partial(_forecast, case, u, y, case.steps)
    return lambda: nrmse(np.mean([member(seed=seed) for seed in range(seeds)], axis=0), y[-200:])


def ensemble(case):
    return fit(case, seeds=5)


def _online(case, readout=None):
    u, y = case.series()
    reservoir, readout = _reservoir(case), readout or nodes.RLS(ONLINE_RIDGE)
    readout.partial_fit(reservoir.run(u[:200]), y[:200])
    return reservoir, readout, u, y


def update(case, readout=None):
    reservoir, readout, u, y = _online(case, readout)
    return lambda: nrmse(readout.partial_fit(reservoir.run(u[200:]), y[200:])[-200:], y[-200:])


def lms(case):
    return update(case, nodes.LMS(shared.LMS_RATE))


def update_singly(case):
    reservoir, readout, u, y = _online(case)

    def work():
        out = [readout.partial_fit(reservoir(u[t])[None], y[t : t + 1]) for t in range(200, len(u))]
        return nrmse(out[-200:], y[-200:])

    return work


def learn_in_loop(case):
    reservoir, readout, u, y = _online(case)

    def work():
        reservoir.run(u[100:200])
        out = [u[200]]
        for t in range(200, len(u)):
            state = reservoir(out[-1])
            out.append(readout(state))
            readout.partial_fit(state[None], y[t : t + 1])
        return nrmse(out[1:11], y[200:210])

    return work


def label(case):
    (u, labels), kept = shared.sines_and_squares(case), case.steps

    def work():
        reservoir = _reservoir(case)
        readout = nodes.Ridge(RIDGE).fit(reservoir.run(u[:kept]), np.eye(2)[labels[:kept]])
        scores = np.asarray(readout.run(reservoir.run(u[kept:])))
        return float((scores.argmax(axis=1) != labels[kept:]).mean())

    return work


def _mean_states(reservoir, sequences):
    reservoir.run(sequences[0])
    reservoir.reset()
    start, means = reservoir.state, []
    for first in range(0, len(sequences), 500):
        reservoir.state = start
        means.append(np.asarray(reservoir.run(sequences[first : first + 500]).mean(axis=1)))
    return np.vstack(means)


def image_states(case):
    images, labels = shared.images()
    reservoir, scaled = _reservoir(case), images / 255
    return lambda: shared.Later(shared.image_error, _mean_states(reservoir, scaled), labels)


def bidirectional(case):
    (sequences, labels), reservoir = shared.waves(case), _reservoir(case)

    def work():
        both = [_mean_states(reservoir, reading) for reading in (sequences, sequences[:, ::-1])]
        return shared.Later(shared.image_error, np.hstack(both), labels)

    return work


def image_columns(case):
    def work():
        images, labels = shared.images()
        rng = np.random.default_rng(0)
        weights = {"Win": rng.uniform(-0.5, 0.5, (1000, 28)), "bias": rng.uniform(-0.5, 0.5, 1000)}
        dense = {"W": mat_gen.uniform, "rc_connectivity": 1.0, "sr": 1.25, "seed": 0}
        reservoir = nodes.Reservoir(1000, lr=0.8, activation="sigmoid", **weights, **dense)

        def features(rows):
            u = images[rows].reshape(-1, 28) / 255
            return np.hstack([u, reservoir.run(u)])

        targets = np.repeat(np.eye(10)[labels[:1000]], 28, axis=0)
        readout = nodes.Ridge(1e-8).fit(features(slice(1000)), targets)
        reservoir.reset()
        test = slice(60_000, 60_000 + shared.COLUMN_TESTS)
        scores = np.asarray(readout.run(features(test))).reshape(-1, 28, 10).mean(axis=1)
        return float((scores.argmax(axis=1) != labels[test]).mean())

    return work


def sine_process(case):
    if JAX:
        raise Unsupported  # importing it takes longer than the whole NumPy script
    return shared.process("sine_script")


def _trial(case, y, kept, leak, ridge, seed):
    return nrmse(_forecast(case, y[:-1], y[1:], kept - 1, leak, ridge, seed), y[kept:])


def sweep(case):
    return shared.process("with_reservoirpy", str(CASES.index(case)))


if __name__ == "__main__":
    print(shared.sweep_by_trials(CASES[int(sys.argv[1])], _trial))
