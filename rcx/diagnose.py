"""Measures of a reservoir's dynamics apart from any readout, and of a saved closed loop's."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rcx import experiment
from rcx._runtime import limits
from rcx._runtime.progress import track
from rcx.config.schema import Config
from rcx.data.base import Data, Sequences, Series
from rcx.errors import DataError, RcxError
from rcx.models import archive
from rcx.models.base import FittedModel, Learner
from rcx.models.climate import Climate, climate
from rcx.models.facades.ensemble import facade_of
from rcx.network.capacity import LARGEST, Capacities, measure, of_network
from rcx.network.network import Network
from rcx.network.stepping import features
from rcx.reservoirs.base import Reservoir
from rcx.reservoirs.identity import Identity
from rcx.streams import stream
from rcx.tasks.base import Task

# Two states this close, relative to how they began, have forgotten where they started.
FORGOTTEN = 1e-3
# Past this share of its range, tanh has a tenth of its slope left.
SATURATED = 0.95
_DRIVEN_STEPS = 3000
_SEQUENCES = 300


@dataclass(frozen=True)
class Diagnosis:
    """How a reservoir behaves."""

    units: int
    radius: float  # the largest of the layers' spectral radii
    eigenvalues: np.ndarray  # of the layers that have at most LARGEST units
    capacities: Capacities
    distance: np.ndarray  # (steps,) between two states on the same input, 1 at the start
    activity: np.ndarray  # (steps, bounded units): tanh and sigmoid outputs, both from -1 to 1
    idle: float  # the share of units that never move
    washout: int | None = None  # a series task's
    keys: frozenset[str] = frozenset()  # of the reservoir and the task: those that advice may name

    @property
    def settling(self) -> int | None:
        """After how many steps the starting state no longer matters; None if it still does."""
        last = int(np.flatnonzero(~(self.distance <= FORGOTTEN)).max()) + 1
        return last if last < len(self.distance) else None

    @property
    def saturation(self) -> float | None:
        """The share of outputs on the flat ends of their activation, if any has such ends."""
        return float(np.mean(np.abs(self.activity) > SATURATED)) if self.activity.size else None


class RunClimate(NamedTuple):
    found: Climate
    names: list[str]  # of the targets
    unit: str  # the time's, in words
    true_exponent: float | None  # the data's largest, where it is known


def run_climate(folder: Path, config: Config, data: Data) -> RunClimate | None:
    """The climate of a run's model or of a sweep's winner, if it has one."""
    saved = next(filter(Path.is_file, (folder / "model.npz", folder / "best" / "model.npz")), None)
    if saved is None or not config.task.looks_ahead:
        return None
    train, _ = experiment.divide(config, data)
    truth, dt = max(train.recordings, key=len).targets, config.data.time_step(train)
    try:
        if train.known_names:
            raise RcxError("it needs future inputs, which `rcx.climate(known=...)` can hold still")
        found = climate(facade_of(archive.load(saved, "cpu")), truth, dt)
    except RcxError as error:
        logging.getLogger("rcx").warning("No climate is shown: %s.", error)
        return None
    unit, per_step = "step" if dt == 1 else "unit of time", train.lyapunov_per_step
    return RunClimate(found, list(train.target_names), unit, per_step and per_step / dt)


def memory_curve(reservoir: Reservoir, seed: int = 0, *, delays: int | None = None) -> np.ndarray:
    """How well a linear readout recalls white noise u(t - k) from the state, for k = 1 to `delays`.

    Each value is a squared correlation, and their sum is the memory capacity (Jaeger 2001).
    """
    return of_network(reservoir.build(1, 0, seed), seed, delays=delays).memory


def capacities(config: Config, data: Data, degree: int = 0) -> Capacities:
    """The capacities of a config's reservoir on white noise; with `identity`, of its device."""
    if isinstance(config.reservoir, Identity):
        return _of_device(experiment.divide(config, data)[0], degree)
    return of_network(_fitted(config, data)[0].first.network, config.seed, degree)


def diagnose(
    config: Config, data: Data, degree: int = 0, seeds: int = 1
) -> tuple[Diagnosis | None, list[Capacities]]:
    """A config's reservoir on the input that it trains on, and its capacities at each seed.

    A device shows only its capacities: nothing else can be done to it.
    """
    if isinstance(config.reservoir, Identity):
        return None, [capacities(config, data, degree)]
    model, task, train = _fitted(config, data)
    drive = task.drive(model, train)[:_DRIVEN_STEPS]
    found = examine(model.first.network, drive, config.seed, degree)
    others = [config.override({"seed": config.seed + more}) for more in range(1, seeds)]
    each = [found.capacities, *(capacities(c, data, degree) for c in track(others, "Seeds"))]
    washout = None if "washout" in task.idle_keys() else getattr(model, "washout", None)
    settings = experiment.members(config)[0].to_dict()
    keys = frozenset([*settings["reservoir"], *settings["task"]])
    return replace(found, washout=washout, keys=keys), each


def _fitted(config: Config, data: Data) -> tuple[FittedModel[Learner], Task[Any, Any, Any], Data]:
    """An ensemble's first member, its task, and the data that it was trained on."""
    train, _ = experiment.divide(config, data)
    config = experiment.members(experiment.settled(config, train))[0]
    if isinstance(train, Sequences):
        train = train.take(slice(None, None, -(-len(train) // _SEQUENCES)))
    return experiment.fit(config, train), config.task, train


def _of_device(train: Data, degree: int) -> Capacities:
    """The states are the inputs of the longest recording, and the first target drove them."""
    if not isinstance(train, Series) or not train.input_names:
        raise DataError("a device's capacities need a table, with its states in data.inputs")
    longest = max(train.recordings, key=len)
    try:
        return measure(longest.targets[:, 0], longest.inputs, degree)
    except DataError as error:
        raise DataError(
            f"{error}. The device's input is taken to be the column {train.target_names[0]!r}: "
            "name another with data.targets"
        ) from None


def examine(network: Network, drive: np.ndarray, seed: int = 0, degree: int = 0) -> Diagnosis:
    """Examine a network on `drive` (steps, channels + feedback), the input that it trains on."""
    from scipy.linalg import eigvals

    from rcx.network.radius import spectral_radius

    what = f"inspecting {network.units:,} units"
    limits.require_memory(48.0 * len(drive) * network.units, what, "lower `units`")
    # A layer reads only itself and the layers before it, so W's eigenvalues are its blocks'.
    blocks = [network.W[span, span] for span in network.spans]
    dense = (
        W if isinstance(W, np.ndarray) else W.toarray() for W in blocks if W.shape[0] <= LARGEST
    )
    eigenvalues = np.concatenate([[], *map(eigvals, dense)])
    radii = [spectral_radius(W) for W in blocks if W.shape[0] > LARGEST]

    start = stream(seed, "second state").uniform(-1, 1, len(network.rest()))
    states = _states(network, network.rest(), drive)
    with np.errstate(all="ignore"):  # an unbounded network may overflow, which is a finding
        apart = np.linalg.norm(_states(network, start.copy(), drive) - states, axis=1)
        late = states[len(states) // 10 :]
        idle = float(np.mean(np.ptp(late, axis=0) < 1e-9))
        activity = _activity(network, late)
    return Diagnosis(
        units=network.units,
        radius=float(np.abs([*eigenvalues, *radii]).max()),
        eigenvalues=eigenvalues,
        capacities=of_network(network, seed, degree),
        distance=np.r_[1.0, apart / np.linalg.norm(start[: network.units])],
        activity=activity,
        idle=idle,
    )


def _states(network: Network, x: np.ndarray, drive: np.ndarray) -> np.ndarray:
    plain = replace(network, products=network.products[:0], hidden=False)
    return features(plain, x, np.ascontiguousarray(drive, float), 0)[:, 1:]


def _activity(network: Network, states: np.ndarray) -> np.ndarray:
    """f(z) of the bounded units, recovered from their states: an outer leak would hide it."""
    parts = [states[1:, :0]]
    for layer, span in zip(network.layers, network.spans, strict=True):
        x, leak = states[:, span], network.leak[span]
        output = x[1:] if layer.inside else (x[1:] - (1 - leak) * x[:-1]) / leak
        if layer.activation in ("tanh", "sigmoid"):
            parts.append(output if layer.activation == "tanh" else 2 * output - 1)
    return np.hstack(parts)
