"""Fitting the direct readouts robustly, and judging on held-out origins how far to believe them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import NamedTuple, cast

import numpy as np

from rcx._runtime import linalg, threads
from rcx.learning.posterior import Posterior
from rcx.models.direct.reader import Reading
from rcx.preprocessing import tracking
from rcx.readouts.bayesian import Bayesian

_REACH = 3.0  # of the filters' spreads: the furthest that the readouts move a forecast
_RIDGES = 1e6, 5e4, 3e3, 300, 30, 3
_SHARES, _NAIVE_DOUBT = (0.0, 0.25, 0.5, 0.75, 1.0), 1.2
_RELIANCES = 0.5, 0.75, 1.0
_DOUBT = 0.3  # what a weaker ridge must gain in log error, times the windows that judge it
# The ridge and reliance that stand, for a few series and for many, unless another gains this much
# for each step away: held-out errors choose badly among near equals.
_USUAL, _TIE = ((1e6, 0.75), (300, 1.0)), 0.005
_ROUNDS, _BLOCK = 6, 1024  # of the robust fit, and the samples that it reads at once
_FOLDS, _MANY = 4, 10_000  # with more samples than this, only the last fold is held out
_SCORES = np.linspace(-3.5, 3.5, 29)  # the normal scores at which quantiles are kept
# The filters' own spreads know nothing of a wrong model. This is what they are widened by, and the
# weight of that guess against the errors found.
_PRIOR_WIDTH, _PRIOR_WINDOWS = 1.25, 10.0


@dataclass(frozen=True, eq=False)
class Correction:
    """How the readouts' outputs move the filters' forecast, and how wide its intervals are."""

    naive: float  # the seasonal naive forecast's share, beside the filters'
    reliance: float  # the share of the outputs that is applied
    typical: np.ndarray  # (steps,): the mean size of a departure
    widths: np.ndarray  # (steps,): the errors' spread, over the filters'
    shapes: np.ndarray  # (2, scores): quantiles of error / spread, of sporadic series and others

    def applied(self, reading: Reading, outputs: np.ndarray) -> np.ndarray:
        """The forecasts (samples, steps). No readout can carry one off."""
        steps = outputs.shape[1]
        reach = _REACH * reading.spreads[:, :steps]
        moves = self.reliance * outputs * reading.scale[:, None]
        moves = (moves + self.naive * reading.naive[:, :steps]) * reading.trust[:, None]
        return reading.forecasts[:, :steps] + moves.clip(-reach, reach)

    def targets(self, reading: Reading) -> np.ndarray:
        """What the readouts should give."""
        naive = reading.naive[:, : len(self.typical)] / reading.scale[:, None]
        return reading.departures - self.naive * naive

    def loss(self, reading: Reading, outputs: np.ndarray) -> float:
        """The log of the absolute errors. Steps count alike, and a wild one no more than ten."""
        moves = (self.applied(reading, outputs) - reading.forecasts) / reading.scale[:, None]
        misses = (np.abs(moves - reading.departures) / self.typical).clip(max=10)
        return np.log(np.nansum(misses * reading.trust[:, None]) + 1e-300)

    def spreads(self, reading: Reading, steps: int) -> np.ndarray:
        return reading.spreads[:, :steps] * self.widths.take(np.arange(steps), mode="clip")

    def quantiles(
        self, reading: Reading, middle: np.ndarray, levels: Sequence[float]
    ) -> np.ndarray:
        """(samples, steps, levels), about the forecasts `middle`."""
        scores, own = [NormalDist().inv_cdf(level) for level in levels], reading.summaries
        shapes = np.array([np.interp(scores, _SCORES, shape) for shape in self.shapes])
        shapes = shapes[(reading.trust > 0.5) * 1, None]
        quantiles = middle[..., None] + self.spreads(reading, middle.shape[1])[..., None] * shapes
        zeros = own[:, tracking.ZEROS] * (1 - own[:, tracking.SIGNED])
        return np.where(zeros[:, None, None] > levels, 0, quantiles)

    def weights(self, reading: Reading) -> np.ndarray:
        """Of the samples. The further one departs, the less it counts, as in a fit of absolute
        errors; but counts are forecast by their mean."""
        known = ~np.isnan(reading.departures)
        sizes = np.nansum(np.abs(self.targets(reading)) / self.typical, axis=1)
        robust = 0.7 / np.maximum(sizes / known.sum(axis=1).clip(1), 0.3)
        counts = reading.summaries[:, tracking.COUNTS]
        return np.where(counts, 0.7, robust) * reading.trust * known.any(axis=1)


class Samples(NamedTuple):
    """What a fit reads."""

    reading: Reading
    features: np.ndarray
    truth: np.ndarray  # (samples, steps), with the wild values too
    places: np.ndarray  # (samples, 2): how far along its series each starts and ends, from 0 to 1
    overlap: float  # how many samples share a step


def fit_correction(readout: Bayesian, given: Samples, panel: bool) -> tuple[Posterior, Correction]:
    """The readouts, whose ridge and reliance are chosen on origins that are held out in time."""
    samples, features, truth, places, overlap = given
    (count, steps), sizes = truth.shape, np.abs(samples.departures)
    known = ~np.isnan(sizes) & (samples.trust > 0)[:, None]
    typical = (sizes.clip(max=30).sum(axis=0, where=known) + 1) / (known.sum(axis=0) + 1)
    blends = [Correction(share, 1.0, typical, np.ones(steps), np.empty(0)) for share in _SHARES]
    doubt, none = _NAIVE_DOUBT * overlap / (count + 1), np.zeros(sizes.shape)
    correction = min(blends, key=lambda c: c.loss(samples, none) + doubt * c.naive**2)
    ridges = _RIDGES if readout.ridge == "auto" else (max(readout.ridge, 1e-6),)
    fold = (places[:, 0] * _FOLDS).astype(int)
    first = _FOLDS - 1 if count > _MANY else 0
    held = np.flatnonzero(fold >= first)
    outputs = np.empty((len(ridges), len(held), steps))
    for index in range(first, _FOLDS):
        own = fold[held] == index
        kept = (fold < index) | (places[:, 0] >= places[held[own], 1].max(initial=0))
        ends = np.linspace(places[kept, 0], places[kept, 1], steps + 1, axis=1)[:, 1:]
        unseen = (ends >= index / _FOLDS) & (fold[kept] < index)[:, None]
        taught = samples.take(kept)
        taught = taught._replace(departures=np.where(unseen, np.nan, taught.departures))
        # Two rounds give rough weights, but enough to choose among.
        fits = _Problem(correction, taught, features, np.flatnonzero(kept)).solve(ridges, 2)
        outputs[:, own] = features[held[own]] @ [fit.mean for fit in fits]
    judged, truth = samples.take(held), truth[held]
    windows = len(held) / overlap

    def loss(choice: tuple[int, float]) -> float:
        error = replace(correction, reliance=choice[1]).loss(judged, outputs[choice[0]])
        usual = _USUAL[panel]
        unusual = abs(np.log10(ridges[choice[0]] / usual[0])) + 4 * abs(choice[1] - usual[1])
        boldness = (choice[0] + 2 * choice[1]) / (windows + 1)
        return error + _DOUBT * boldness + _TIE * unusual

    best, reliance = min(((i, r) for i in range(len(ridges)) for r in _RELIANCES), key=loss)
    correction = replace(correction, reliance=reliance)
    errors = truth - correction.applied(judged, outputs[best])
    errors /= np.where(judged.spreads, judged.spreads, np.nan)
    widths, shapes = _calibrated(errors, judged.trust > 0.5, overlap)
    correction = replace(correction, widths=widths, shapes=shapes)
    problem = _Problem(correction, samples, features, np.arange(count))
    (posterior,) = problem.solve([ridges[best]], _ROUNDS)
    return posterior.set(0.0, readout.forgetting), correction


class _Problem:
    """Weighted ridge regression of some samples' departures, with one Gram matrix for all steps.

    Each round moves the targets to within a bound of the last round's fit, which is Huber's
    method. Steps that have not come yet take the fit's own value, and so count for nothing.
    """

    def __init__(
        self, correction: Correction, samples: Reading, features: np.ndarray, rows: np.ndarray
    ) -> None:
        """The `samples` have those `rows` of the `features`."""
        weights = correction.weights(samples)[:, None]
        self.features, self.rows, self.roots = features, rows, np.sqrt(weights)
        self.targets = correction.targets(samples) * self.roots
        counts = samples.summaries[:, tracking.COUNTS, None]
        self.bounds = np.where(counts, 10, 0.7) * correction.typical / np.sqrt(weights + 1e-9)
        self.spans = [slice(start, start + _BLOCK) for start in range(0, len(rows), _BLOCK)]
        self.gram = linalg.square(features.shape[1])
        for span in self.spans:
            linalg.add_gram(self.gram, self._weighted(span))

    def solve(self, ridges: Sequence[float], rounds: int) -> list[Posterior]:
        """For all `ridges` in one pass over the features a round."""
        size, steps = len(self.gram), self.targets.shape[1]
        factors = [cast(np.ndarray, linalg.cholesky(self.gram, ridge, steps)) for ridge in ridges]
        means = np.zeros((size, len(ridges), steps))
        for _ in range(rounds):
            sums = np.zeros((size + 1, *means.shape[1:]))
            sums = sum(threads.each(partial(self._sums, means), self.spans), sums)
            for index, factor in enumerate(factors):
                factor[:size, size:] = linalg.solve(factor, sums[:size, index].copy(), True)
                means[:, index] = linalg.solve(factor, factor[:size, size:])
        tallies = np.insert(sums[size], 0, len(self.rows), axis=1)
        return [*map(Posterior, means.swapaxes(0, 1).copy(), tallies, ridges, factors)]

    def _weighted(self, span: slice) -> np.ndarray:
        rows = self.features[self.rows[span]]
        rows *= self.roots[span]
        return rows

    def _sums(self, means: np.ndarray, span: slice) -> np.ndarray:
        """The features times the moved targets, and in a last row the squared moves."""
        rows, bounds = self._weighted(span), self.bounds[span, None]
        fit = np.tensordot(rows, means, 1)
        misses = (self.targets[span, None] - fit).clip(-bounds, bounds)
        misses[np.isnan(misses)] = 0
        return np.vstack([np.tensordot(rows.T, fit + misses, 1), (misses**2).sum(0, keepdims=True)])


def _calibrated(
    errors: np.ndarray, regular: np.ndarray, overlap: float
) -> tuple[np.ndarray, np.ndarray]:
    """`widths` and `shapes`, from held-out errors over the filters' spreads."""
    known, steps = np.isfinite(errors), errors.shape[1]
    sizes = np.where(known, np.abs(errors).clip(max=8), 0).sum(axis=0) / overlap
    counts = known.sum(axis=0) / overlap
    widths = (1.25 * sizes + _PRIOR_WIDTH * _PRIOR_WINDOWS) / (counts + _PRIOR_WINDOWS)
    levels = [NormalDist().cdf(score) for score in _SCORES]
    prior, shapes = _SCORES * (1 + _SCORES**2 / 40), []  # tails like those of Student's t
    for kind in (~regular, regular):
        found = (errors / widths)[known & kind[:, None]]
        # Tails take many errors to tell.
        belief = len(found) / (len(found) + 4 * _PRIOR_WINDOWS * np.sqrt(steps * overlap))
        shapes.append(
            prior + belief * (np.quantile(found, levels) - prior) if len(found) else prior
        )
    return widths, np.array(shapes)
