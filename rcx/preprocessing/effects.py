"""What known inputs do to a series, so that the filters can follow the series without them.

    y[t] = a[t] exp(phi[t]' beta)   or, where that fits worse,   y[t] = a[t] + phi[t]' beta

for features phi of the inputs. Each series has its own beta, drawn towards the mean of all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rcx._runtime import threads
from rcx.preprocessing import kalman, tracking
from rcx.preprocessing.bank import Bank

EARLIER = 8  # the rows of known inputs, before its own, that a row's features read
_FEW_INPUTS = 12  # with more, only their present values are features
_KNOTS = 0.1, 0.35, 0.65, 0.9  # the quantiles at which an input's effect may bend
_SHUT = 0.2  # a row that the inputs shrink below this share says little of the series
_SAMPLED, _ROUNDS = 200, 7  # the series that teach the mean of all, and its Gauss-Newton steps


@dataclass(frozen=True, eq=False)
class Effects:
    """Arrays are (inputs,) unless said."""

    relative: np.ndarray  # its size differs between series, as a price's does: its log ratio counts
    centre: np.ndarray
    scale: np.ndarray  # infinite for an input that never varied, which thus has no effect
    limits: np.ndarray  # (2, inputs), after scaling: the effect grows no further past these
    knots: np.ndarray  # (bends, 2): an input, and where its effect bends
    proportional: np.ndarray  # (channels,)
    shared: np.ndarray  # (features, channels): the beta of a new series

    def features(self, known: np.ndarray, first: np.ndarray) -> np.ndarray:
        """Of all but the `EARLIER` first rows. `first` holds the series' first inputs."""
        x = ((_related(known, first, self.relative) - self.centre) / self.scale).clip(*self.limits)
        inputs, knots = self.knots[:, 0].astype(int), self.knots[:, 1]
        parts = [x[EARLIER:], (np.sign(knots) * (x[EARLIER:, inputs] - knots)).clip(0)]
        if np.isfinite(self.scale).sum() <= _FEW_INPUTS:
            earlier = [x[EARLIER - lag : len(x) - lag] for lag in range(1, EARLIER + 1)]
            parts += [*earlier[:2], np.mean(earlier[2:], axis=0)]
        return np.hstack(parts)

    def terms(self, effect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """y = factor a + addend, for phi' beta (..., channels)."""
        return np.exp((effect * self.proportional).clip(-30, 5)), effect * ~self.proportional

    def removed(self, values: np.ndarray, effect: np.ndarray) -> np.ndarray:
        factor, addend = self.terms(effect)
        return np.where(factor < _SHUT, np.nan, (values - addend) / factor)


def padded(known: np.ndarray) -> np.ndarray:
    """A series' first rows of known inputs, after as many as their features read before them."""
    return np.vstack([np.repeat(known[:1], EARLIER, axis=0), known])


def _related(known: np.ndarray, first: np.ndarray, relative: np.ndarray) -> np.ndarray:
    if not relative.any():
        return known
    return np.where(relative, np.log(known.clip(1e-100) / first.clip(1e-100)), known)


def fit_effects(
    bank: Bank, values: Sequence[np.ndarray], known: Sequence[np.ndarray], order: np.ndarray
) -> tuple[Effects, list[np.ndarray]]:
    """The effects, and each series' beta. The first series in `order` teach the mean of all."""
    effects, sample = _basis(known), order[:_SAMPLED]

    def fit(channel: int) -> tuple[bool, np.ndarray, np.ndarray]:
        def case(index: int) -> _Case:
            features = effects.features(padded(known[index]), known[index][0])
            return _Case(bank, values[index][:, channel], features)

        cases, positive = [*map(case, sample)], not any((v[:, channel] < 0).any() for v in values)
        fits = [_fit_prior(cases, proportional) for proportional in {False, positive}]
        prior = min(fits, key=lambda fit: fit.loss - 0.01 * fit.proportional)
        rest = threads.each(lambda index: prior.adapted(case(index)), order[_SAMPLED:].tolist())
        unit = np.median([each.unit(prior.proportional) for each in cases])
        betas = np.array([*prior.betas, *rest])[np.argsort(order)]
        return prior.proportional, prior.mean * unit, betas

    kinds, shared, betas = zip(*map(fit, range(values[0].shape[1])), strict=True)
    effects = replace(effects, proportional=np.array(kinds), shared=np.column_stack(shared))
    return effects, list(np.dstack(betas))


def _basis(known: Sequence[np.ndarray]) -> Effects:
    """The features that the training inputs call for."""
    least = np.array([own.min(axis=0) for own in known])
    logs = np.log(np.array([own.max(axis=0) for own in known]).clip(1e-100))
    within = (logs - np.log(least.clip(1e-100))).mean(axis=0)
    relative = (least > 0).all(axis=0) & (np.ptp(logs, axis=0) > within) & (within > 0)
    x = np.vstack([_related(own, own[0], relative) for own in known])
    varied = np.any([np.ptp(own, axis=0) > 0 for own in known], axis=0)
    low, usual, high = np.quantile(x, [0, 0.5, 1], axis=0, method="lower")
    levels = ((x == low) | (x == high)).all(axis=0)  # a flag, or a category
    scale = np.where(varied, np.where(levels, high - low, 2 * x.std(axis=0)), np.inf)
    slack = (high - low) * np.where(levels, 0, 0.5)
    limits = (np.stack([low - slack, high + slack]) - usual) / scale
    knots = [
        (index, (knot - usual[index]) / scale[index])
        for index in np.flatnonzero(varied & ~levels & ~relative)
        for knot in np.unique(np.quantile(x[:, index], _KNOTS))
        if varied.sum() <= _FEW_INPUTS
    ]
    nothing = np.empty(0)
    return Effects(relative, usual, scale, limits, np.reshape(knots, (-1, 2)), nothing, nothing)


class _Case(NamedTuple):
    """One channel of one series."""

    bank: Bank
    values: np.ndarray
    features: np.ndarray

    def unit(self, proportional: bool) -> float:
        """In which series' betas are alike."""
        known = self.values[~np.isnan(self.values)]
        return 1.0 if proportional or not len(known) else np.abs(known - known.mean()).mean() or 1.0

    def evidence(
        self, beta: np.ndarray, proportional: bool
    ) -> tuple[np.ndarray, np.ndarray, float]:
        """The precision of beta / unit and that times its estimate, near `beta`, and the loss.

        It is generalised least squares: the likeliest filter whitens the values and the features.
        """
        bank, effect, unit = self.bank, self.features @ beta, self.unit(proportional)
        factor = np.exp(effect.clip(-30, 5)) if proportional else np.ones(len(effect))
        values = self.values / factor if proportional else self.values - effect
        seen = np.where(factor < _SHUT, np.nan, values)
        summaries, shares = bank.follow(seen, np.zeros(len(seen)))
        filters, best = bank.filters(len(values)), shares.sum(axis=0).argmax()
        columns = np.column_stack([values, self.features])
        gains = np.ascontiguousarray(filters.gains[: len(values), :-1, best])
        columns -= columns[np.isnan(seen).argmin()]  # the first level is not quite unknown
        kalman.whiten(filters.T, filters.seen, gains, np.isnan(seen), columns)
        usable = np.flatnonzero(~np.isnan(values))[1:]
        errors, slopes, factor = columns[usable, 0], columns[usable, 1:] * unit, factor[usable]
        if proportional:
            base = summaries[usable - 1]
            slopes *= np.maximum(base[:, [tracking.PREDICTION]], base[:, [tracking.LEVEL]] / 10)
        sizes = np.abs(errors) * np.sqrt(factor)  # as of counts, whose variance is their mean
        if len(sizes) < 3 or not sizes.any():
            return np.zeros((len(beta),) * 2), np.zeros(len(beta)), 0.0
        spread = 1.3 * np.minimum(sizes, np.quantile(sizes, 0.98) or np.inf).mean()
        weighted = slopes.T * (factor / (spread**2 + (sizes / 4) ** 2))  # wild values count little
        precision = weighted @ slopes
        misses = np.abs(values[usable] - summaries[usable - 1, tracking.PREDICTION]) * factor
        loss = np.log(np.minimum(misses, np.quantile(misses, 0.98)).mean() + 1e-300)
        return precision, weighted @ errors + precision @ beta / unit, loss


class _Prior(NamedTuple):
    """Each series' beta / unit is normal, with this mean and these variances."""

    proportional: bool
    mean: np.ndarray
    variances: np.ndarray
    betas: Sequence[np.ndarray]  # of the series that it was fitted to
    loss: float

    def adapted(self, case: _Case) -> np.ndarray:
        unit = case.unit(self.proportional)
        precision, pull, _ = case.evidence(self.mean * unit, self.proportional)
        pull = pull + self.mean / self.variances
        return unit * np.linalg.solve(precision + np.diag(1 / self.variances), pull)


def _fit_prior(cases: Sequence[_Case], proportional: bool) -> _Prior:
    """By Gauss-Newton steps. The variances follow MacKay's rule, so an idle feature fades away."""
    size, units = cases[0].features.shape[1], np.array([case.unit(proportional) for case in cases])
    betas, mean = np.zeros((len(cases), size)), np.zeros(size)
    between, overall = np.full(size, 0.01 if len(cases) > 1 else 1e-12), np.ones(size)
    for _ in range(_ROUNDS):
        found = threads.each(lambda i: cases[i].evidence(betas[i], proportional), range(len(cases)))
        precisions, pulls, losses = map(np.array, zip(*found, strict=True))
        for _ in range(2):
            covariances = np.linalg.inv(precisions + np.diag(1 / between))
            passed = covariances / between[:, None]  # what of a series' evidence reaches the mean
            doubt = np.linalg.inv((passed @ precisions).sum(axis=0) + np.diag(1 / overall))
            mean = doubt @ np.einsum("ijk,ik->j", passed, pulls)
            own = np.einsum("ijk,ik->ij", covariances, pulls - precisions @ mean)
            settled = (1 - np.einsum("ijj->ij", passed)).sum(axis=0)
            between = ((own**2).sum(axis=0) + between) / (settled + 1) + 1e-12
            overall = (mean**2 + 1e-6) / (1 - doubt.diagonal() / overall).clip(1e-3)
        step = (mean + own) * units[:, None] - betas
        betas[:] += step.clip(-1, 1) if proportional else step
    return _Prior(proportional, mean, between, list(betas), float(losses.mean()))
