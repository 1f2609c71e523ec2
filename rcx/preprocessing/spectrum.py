"""Which cycles stand out in a series."""

from collections.abc import Sequence

import numpy as np

_FINER = 8  # frequencies for each that the series can tell apart
_NEIGHBOURS = 15  # on either side, whose median is a frequency's background
_FEW_HARMONICS, _SURE_HARMONICS, _MOST_HARMONICS = 6, 3, 16


def bridged(values: np.ndarray) -> np.ndarray:
    """With a line across each gap: good enough for a spectrum, and for first guesses."""
    known, steps = np.flatnonzero(~np.isnan(values)), np.arange(len(values))
    return np.interp(steps, known, values[known]) if len(known) else np.zeros(len(values))


def _spectrum(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Frequencies in cycles a step, their power, and its prominence over their neighbours'.

    For noise, a prominence above x has the chance exp(-x).
    """
    tapered = _whitened(values)
    power = np.abs(np.fft.rfft(tapered, _FINER * len(tapered))) ** 2
    coarse = np.pad(power[::_FINER], _NEIGHBOURS, mode="reflect")
    around = np.lib.stride_tricks.sliding_window_view(coarse, 2 * _NEIGHBOURS + 1)
    background = np.median(around, axis=1)[np.arange(len(power)) // _FINER] / np.log(2)
    floor = 1e-9 * power.max() + np.finfo(float).tiny  # rounding errors are no cycle
    return np.fft.rfftfreq(_FINER * len(tapered)), power, power / (background + floor)


def _whitened(values: np.ndarray) -> np.ndarray:
    """Without its line and its persistence, which would drown the cycles, and tapered."""
    if len(values) < 3:
        return np.zeros(1)
    steps = np.linspace(-1, 1, len(values))
    rest = values - values.mean() - steps * (steps @ values) / (steps @ steps)
    rest = rest[1:] - rest[:-1] * (rest[1:] @ rest[:-1]) / (rest @ rest or 1)
    return rest * np.sin(np.linspace(0, np.pi, len(rest) + 2)[1:-1])


def harmonics(values: np.ndarray, periods: Sequence[float]) -> list[list[float]]:
    """Each period, followed by the harmonics worth following that no shorter period has."""
    seasons, taken = [], np.empty(0)
    for period in sorted(set(periods)):
        numbers = np.arange(1, int(period / 2) + 1)
        apart = np.abs(numbers[:, None] / period - taken).min(axis=1, initial=1)
        numbers = numbers[apart > 0.25 / max(len(values), period)]
        if len(numbers) > _FEW_HARMONICS:
            frequencies, *curves = _spectrum(values)
            power, prominence = (np.interp(numbers / period, frequencies, c) for c in curves)
            power[prominence < np.log(len(numbers)) + 1] = 0
            power[:_SURE_HARMONICS] = np.inf
            best = np.argsort(-power, kind="stable")[:_MOST_HARMONICS]
            numbers = np.sort(numbers[best[power[best] > 0]])
        if len(numbers):
            seasons.append([period, *numbers.tolist()])
            taken = np.append(taken, numbers / period)
    return seasons


def likely_periods(values: np.ndarray, most: int) -> list[float]:
    """The periods of the sharpest lines that come round three times, but for their harmonics."""
    frequencies, _, prominence = _spectrum(values)
    rows, inner = len(values), prominence[1:-1]
    peaks = 1 + np.flatnonzero((inner > prominence[:-2]) & (inner >= prominence[2:]))
    peaks = peaks[(frequencies[peaks] * rows >= 3) & (prominence[peaks] > np.log(rows))]
    found: list[float] = []
    for frequency in frequencies[peaks[np.argsort(-prominence[peaks], kind="stable")]]:
        skirt = any(abs(frequency - 1 / period) * rows < 4 for period in found)
        if len(found) < most and not skirt and not is_harmonic(1 / frequency, found, rows):
            found.append(_refined(values, frequency))
    return found


def is_harmonic(period: float, others: Sequence[float], rows: int) -> bool:
    """Whether so many rows cannot tell `period` from one of `others`, or from a first harmonic."""
    numbers = np.arange(1, _MOST_HARMONICS + 1)
    return any(np.abs(1 / period - numbers / other).min() * rows < 1 for other in others)


def _refined(values: np.ndarray, frequency: float) -> float:
    """The period near a line whose first harmonics hold the most power; whole if that is close."""
    tapered, steps = _whitened(values), np.arange(len(values) - 1)
    numbers = np.arange(1, min(4, max(1, int(0.5 / frequency))) + 1)

    def power(frequency: float) -> float:
        return (
            np.abs(np.exp(2j * np.pi * frequency * np.outer(numbers, steps)) @ tapered) ** 2
        ).sum()

    for width in 0.25 ** np.arange(1, 6) / len(values):
        frequency = max(frequency + width * np.arange(-2, 3), key=power)
    whole = max(2, round(1 / frequency))
    return whole if power(1 / whole) > 0.95 * power(frequency) else float(f"{1 / frequency:.6g}")
