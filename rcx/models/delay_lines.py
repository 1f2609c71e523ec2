"""A bank of delay lines at many spacings, and the fixed units that read them.

Filters that are pooled by how often they pass a threshold follow MiniRocket (Dempster et al. 2021),
and those that compete follow Hydra (Dempster et al. 2023). No label takes part in the draw.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rcx._runtime import threads
from rcx.data.base import Sequences
from rcx.models.delay_line_kernels import TAPS, Signal, Units, carried, pool
from rcx.preprocessing.scaler import Scaler
from rcx.streams import stream

FILTERS, TEMPLATES, RESONATORS = 64, 32, 16  # on each line
KINDS = (FILTERS, FILTERS, TEMPLATES, RESONATORS)  # a line's features, in the order of `pool`
# The taps that each unit reads on either side of the middle one: half the filters are short.
_REACH = np.repeat([4, 2, 1, 4], [FILTERS // 2, FILTERS // 4, FILTERS // 4, TEMPLATES])
_SHARES = (4, 2, 2.5, 0.7)  # of the features' variance, for each of the KINDS
_FARTHEST = 5.0  # standard deviations of a feature
_LOUDEST = 20.0  # standard deviations: one wild cell would set the resonators ringing throughout
_MIXED = 9  # the most channels on one line
_ROUNDING = 1e-4  # lifts a threshold off the response to a flat stretch, which is 0 but for this


def reservoir_share(channels: int) -> float:
    """Of the features' variance. A line carries one mix of the channels, whereas a reservoir sees
    how all of them go together, so it counts for more where there are more."""
    weight = 2.5 * channels**1.15
    return float(weight / (weight + sum(_SHARES)))


@dataclass(frozen=True, eq=False)
class DelayLines:
    """Adds sum(KINDS) features for each line to a reservoir's, and weighs them all.

    Every feature is standardised, and then scaled so that the variances sum to about 1.
    """

    scaler: Scaler  # of the channels
    lines: Sequence[tuple[Signal, Units]]
    feature_scaler: Scaler  # of the reservoir's features, then of each kind's

    @classmethod
    def draw(cls, count: int, sample: Sequences, scaler: Scaler, seed: int) -> Self:
        """Lines whose taps span from 9 steps to a whole sequence of the `sample`.

        Thresholds and templates are the responses and the taps at random steps of the sample.
        """
        rng, values = stream(seed, "filters"), _inputs(sample, scaler)
        length, lines = float(np.median(sample.lengths)), []
        for index in range(count):
            spacing = int(max(1, (length - 1) / (TAPS - 1)) ** ((index + 0.5) / count) + 0.3)
            signal = _signal(index, spacing, values.shape[1], rng)
            rows = rng.integers(len(sample), size=FILTERS + TEMPLATES)
            steps = rng.integers(*_span(signal, sample.lengths[rows], 0))
            places = np.arange(len(rows)), steps + spacing * np.arange(TAPS)[:, None]
            taps = carried(signal, values[rows], sample.lengths[rows])[places]
            lines.append((signal, _units(taps, length, rng)))
        return cls(scaler, lines, Scaler.identity(0))

    def scaled_on(self, sample: Sequences, washouts: np.ndarray, pooled: np.ndarray) -> Self:
        """With the feature scaler of a `sample`, whose reservoir's rows are `pooled`."""
        kinds = [pooled[:, 1:], *self.statistics(sample, washouts)]
        spreads = [kind.std(axis=0, dtype=float) for kind in kinds]
        # A feature that barely varies must not have its rounding blown up.
        scale = np.concatenate([spread + 0.01 * spread.mean() + 1e-9 for spread in spreads])
        return replace(self, feature_scaler=Scaler(np.hstack(kinds).mean(axis=0), scale))

    @property
    def width(self) -> int:
        return len(self.lines) * sum(KINDS)

    def features(
        self, sequences: Sequences, washouts: np.ndarray, pooled: np.ndarray
    ) -> np.ndarray:
        """The reservoir's `pooled` rows [1, ...], with the bank's features after them."""
        kinds = [pooled[:, 1:], *self.statistics(sequences, washouts)]
        own = reservoir_share(len(self.lines[0][0].mix))
        shares = np.append(own, (1 - own) * np.array(_SHARES) / sum(_SHARES))
        widths = [kind.shape[1] for kind in kinds]
        rows = np.hstack([pooled[:, :1], *kinds])
        features = rows[:, 1:]  # changed in place: the rows may be hundreds of megabytes
        features -= self.feature_scaler.mean
        features /= self.feature_scaler.scale
        features.clip(-_FARTHEST, _FARTHEST, out=features)
        features *= np.repeat(np.sqrt(shares / widths), widths)
        return rows

    def statistics(self, sequences: Sequences, washouts: np.ndarray) -> list[np.ndarray]:
        """A (sequences, features) array for each of the KINDS, pooled after the `washouts`."""
        values, lengths = _inputs(sequences, self.scaler), sequences.lengths

        def read(line: tuple[Signal, Units]) -> np.ndarray:
            signal, units = line
            span = _span(signal, lengths, washouts)
            return pool(units, signal.spacing, carried(signal, values, lengths), *span)

        pooled = np.stack(threads.each(read, self.lines), axis=1)
        kinds = np.split(pooled, np.cumsum(KINDS)[:-1], axis=2)
        return [kind.reshape(len(sequences), -1) for kind in kinds]


def _inputs(sequences: Sequences, scaler: Scaler) -> np.ndarray:
    """(sequences, channels of all views, steps), standardised."""
    values = scaler.apply(sequences.values).clip(-_LOUDEST, _LOUDEST).swapaxes(2, 3)
    return np.ascontiguousarray(values, np.float32).reshape(len(values), -1, values.shape[3])


def _signal(index: int, spacing: int, channels: int, rng: np.random.Generator) -> Signal:
    """Of five lines, two carry levels, two changes and one the size of changes. The choices take
    turns instead of being drawn, so that a small bank has each at every scale."""
    mixed = int((min(channels, _MIXED) + 1) ** rng.uniform())
    mix = rng.choice([-1.0, 1.0], channels) * (rng.permutation(channels) < mixed)
    padded = index // 2 % 2 == 0
    if index % 5 == 4:
        return Signal(mix, int(spacing ** rng.uniform()), True, spacing + 1, spacing, padded)
    return Signal(mix, index % 5 % 2, False, spacing if index % 2 else 1, spacing, padded)


def _units(taps: np.ndarray, length: float, rng: np.random.Generator) -> Units:
    """`taps` (TAPS, filters + templates) are those at one step for each unit."""
    weights = rng.normal(size=taps.shape)
    weights[:, FILTERS:] = taps[:, FILTERS:] + 1e-3 * weights[:, FILTERS:]  # flat taps get a shape
    read = np.abs(np.arange(TAPS) - TAPS // 2)[:, None] <= _REACH
    weights = read * (weights - weights.mean(axis=0, where=read))
    weights /= np.linalg.norm(weights, axis=0)
    thresholds = (weights * taps).sum(axis=0)[:FILTERS] + _ROUNDING
    # Periods from 2 steps to the length, each remembered for a third of itself up to the length.
    frequencies = np.pi * (2 / max(length, 2)) ** rng.uniform(size=RESONATORS) ** 1.5
    memories = 2 / frequencies * (length * frequencies / 2) ** rng.uniform(size=RESONATORS)
    poles = np.exp(1j * frequencies - 1 / memories)
    return Units(
        *(np.array(a, np.float32) for a in (weights, thresholds, (poles.real, poles.imag)))
    )


def _span(
    signal: Signal, lengths: np.ndarray, washouts: np.ndarray | int
) -> tuple[np.ndarray, np.ndarray]:
    """Each sequence's first pooled step and its end. One too short for the taps is padded."""
    margin = 0 if signal.padded else TAPS // 2 * signal.spacing
    margins = np.where(lengths - washouts > 2 * margin, margin, 0)
    return washouts + margins, lengths - margins
