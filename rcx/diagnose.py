"""Measures of a reservoir's dynamics, apart from any readout."""

from dataclasses import dataclass, replace

import numpy as np

from rcx._runtime import limits
from rcx.config.schema import Config
from rcx.data.base import Data, Sequences
from rcx.network.network import Network
from rcx.reservoirs.base import Reservoir
from rcx.streams import stream

# Past this many units or features, a dense decomposition takes minutes.
LARGEST = 2000
# Two states this close, relative to how they began, have forgotten where they started.
FORGOTTEN = 1e-3
# Past this share of its range, tanh has a tenth of its slope left.
SATURATED = 0.95
_TEST_STEPS = 2000
_DRIVEN_STEPS = 3000
_SEQUENCES = 300


@dataclass(frozen=True)
class Diagnosis:
    """How a reservoir behaves."""

    units: int
    radius: float  # the largest of the layers' spectral radii
    eigenvalues: np.ndarray  # of the layers that have at most LARGEST units
    memory: np.ndarray  # (delays,) as from `memory_curve`
    whole_memory: bool  # false where that curve is only a lower bound
    distance: np.ndarray  # (steps,) between two states on the same input, 1 at the start
    activity: np.ndarray  # (steps, bounded units): tanh and sigmoid outputs, both from -1 to 1
    idle: float  # the share of units that never move
    washout: int | None = None  # a series task's

    @property
    def capacity(self) -> float:
        return float(self.memory.sum())

    @property
    def reach(self) -> int:
        """The longest delay at which half of the input's variance is recalled."""
        return int(np.flatnonzero(self.memory >= 0.5).max(initial=-1)) + 1

    @property
    def settling(self) -> int | None:
        """After how many steps the starting state no longer matters; None if it still does."""
        last = int(np.flatnonzero(~(self.distance <= FORGOTTEN)).max()) + 1
        return last if last < len(self.distance) else None

    @property
    def saturation(self) -> float | None:
        """The share of outputs on the flat ends of their activation, if any has such ends."""
        return float(np.mean(np.abs(self.activity) > SATURATED)) if self.activity.size else None


def memory_curve(reservoir: Reservoir, seed: int = 0, *, delays: int | None = None) -> np.ndarray:
    """How well a linear readout recalls u(t - k) from the state, for k = 1 to `delays`.

    The input is white noise, uniform within 0.8. Each value is a squared correlation on steps
    that the readout was not fitted on, and their sum is the memory capacity (Jaeger 2001).
    By default there are twice as many delays as features, but at most 1,000.
    """
    return _memory(reservoir.build(1, 0, seed), seed, delays)


def diagnose(config: Config, data: Data) -> Diagnosis:
    """Examine a config's reservoir (an ensemble's first) on the input that it trains on."""
    from rcx import experiment

    train, _ = experiment.divide(config, data)
    config = experiment.members(experiment.settled(config, train))[0]
    if isinstance(train, Sequences):
        train = train.take(slice(None, None, -(-len(train) // _SEQUENCES)))
    model = experiment.fit(config, train)
    found = examine(
        model.first.network, config.task.drive(model, train)[:_DRIVEN_STEPS], config.seed
    )
    return replace(found, washout=getattr(model, "washout", None))


def examine(network: Network, drive: np.ndarray, seed: int = 0) -> Diagnosis:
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
    memory = _memory(network, seed, None)
    return Diagnosis(
        units=network.units,
        radius=float(np.abs([*eigenvalues, *radii]).max()),
        eigenvalues=eigenvalues,
        memory=memory,
        whole_memory=network.width <= LARGEST and memory[-1] < 0.05,
        distance=np.r_[1.0, apart / np.linalg.norm(start[: network.units])],
        activity=activity,
        idle=idle,
    )


def _states(network: Network, x: np.ndarray, drive: np.ndarray) -> np.ndarray:
    from rcx.network.stepping import features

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


def _memory(network: Network, seed: int, delays: int | None) -> np.ndarray:
    from scipy.linalg import qr_multiply, solve_triangular

    from rcx.network.stepping import block_rows, features

    delays = delays or min(2 * network.width, 1000)
    # The constant, then every feature or an even sample of them.
    kept = np.unique(np.linspace(0, network.width, LARGEST + 1).round().astype(int))
    washout, fitted = max(delays, 200), max(5000, 5 * len(kept))
    signal = stream(seed, "memory").uniform(-0.8, 0.8, washout + fitted + _TEST_STEPS)
    # Every channel carries the signal, shared so that a unit feels about as much as from one.
    gains = np.r_[np.full(network.channels, network.channels**-0.5), np.zeros(network.feedback)]
    x, size = network.rest(), block_rows(network)
    blocks = np.split(signal[:, None] * gains, range(size, len(signal), size))
    phi = np.vstack([features(network, x, block, 0)[:, kept] for block in blocks])[washout:]
    if not (np.abs(phi) < 1e100).all():
        return np.zeros(delays)
    past = np.lib.stride_tricks.sliding_window_view(signal[:-1], delays)[washout - delays :, ::-1]

    # By QR and with next to no ridge: long delays live in the states' faintest directions.
    stacked = np.vstack([phi[:fitted], 1e-9 * np.eye(len(kept))])
    targets = np.pad(past[:fitted], ((0, len(kept)), (0, 0)))
    rotated, factor = qr_multiply(stacked, targets.T, overwrite_a=True)
    recalled = phi[fitted:] @ solve_triangular(factor, rotated.T)

    recalled, truth = (a - a.mean(axis=0) for a in (recalled, past[fitted:]))
    sizes = np.linalg.norm(recalled, axis=0) * np.linalg.norm(truth, axis=0)
    correlation = (recalled * truth).sum(axis=0) / np.maximum(sizes, 1e-300)
    # Chance correlations, summed over many delays, would pass for memory.
    return np.where(correlation > 4 / np.sqrt(_TEST_STEPS), correlation**2, 0.0)
