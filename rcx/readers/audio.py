"""WAV files, as log-mel bands or as their samples."""

import struct
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from rcx.errors import DataError
from rcx.readers.folders import Recorded
from rcx.readers.grid import listing, log
from rcx.readers.ucr import Example

_FRAME, _HOP = 0.025, 0.4  # a frame's seconds, and the share of it from one frame to the next
_SHORTEST_FRAME = 128  # samples: a slow sensor's 25 ms would hold too few to tell bands apart
_QUIET = 1e-3  # of the power that a recording's loudest tenth passes, which no click can raise
_SILENCE = 1e-10  # of a full-scale tone's power, which is about the rounding of 16 bits


def read_sounds(
    files: Sequence[Recorded], bands: int, rate: int | None
) -> tuple[list[Example], int]:
    """The files at one sample `rate`, by default their lowest, lest a rate give a class away."""
    rates = [_read_wav(file.path)[0] for file in files]  # the sounds may not all fit in memory
    rate, examples = rate or min(rates), []
    if slower := [file.id for file, own in zip(files, rates, strict=True) if own < rate]:
        log.warning(f"Sampled below the {rate:,} Hz of training: {listing(slower, 3)}")
    for file in files:
        sound = _resampled(*_read_wav(file.path), rate)
        values = _trimmed(log_mel(sound, rate, bands)) if bands else sound[:, None]
        examples.append(Example(values, file.label, file.id, partial("{}".format, file.path)))
    return examples, rate


def _read_wav(path: Path) -> tuple[int, np.ndarray]:
    """The sample rate, and the mean of the channels on a scale of -1 to 1."""
    from scipy.io import wavfile

    try:
        # SciPy warns of each chunk of metadata that it skips.
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):
            rate, samples = wavfile.read(path)
    except OSError as error:
        raise DataError(f"{path} cannot be opened ({error.strerror}): check the path") from error
    except (ValueError, TypeError, struct.error, UnboundLocalError, ZeroDivisionError) as error:
        raise DataError(
            f"{path} cannot be read as WAV ({error}): save it as PCM or float, uncompressed"
        ) from error
    if not rate or not samples.size or not np.isfinite(samples).all():
        raise DataError(f"{path} holds no samples, or some that are not finite: remove it")
    sound = samples.reshape(len(samples), -1).mean(axis=1, dtype=float)
    if samples.dtype.kind == "f":
        return rate, sound
    return rate, sound / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")


def _resampled(rate: int, sound: np.ndarray, wanted: int) -> np.ndarray:
    if rate == wanted:
        return sound
    from scipy.signal import resample_poly

    return resample_poly(sound, wanted, rate)


def _trimmed(frames: np.ndarray) -> np.ndarray:
    """Without the quiet at either end, whose length would dilute every pooled mean."""
    power = np.exp(frames).sum(axis=1)
    heard = np.flatnonzero(power >= _QUIET * np.quantile(power, 0.9))
    return frames[heard[0] : heard[-1] + 1]


def log_mel(sound: np.ndarray, rate: int, bands: int) -> np.ndarray:
    """(frames, bands): the log of the power under triangles that are evenly spaced in mel,
    log(1 + f / 700 Hz), from 0 to half the rate. Frames are Hann windows of 25 ms, every 10 ms."""
    from scipy.fft import rfft, rfftfreq

    size = max(round(_FRAME * rate), _SHORTEST_FRAME)
    padded = np.pad(sound, (0, max(0, size - len(sound))))
    frames = np.lib.stride_tricks.sliding_window_view(padded, size)[:: round(_HOP * size)]
    window = np.hanning(size)
    power = np.abs(rfft(frames * (2 * window / window.sum()))) ** 2
    places = (bands + 1) * np.log1p(rfftfreq(size, 1 / rate) / 700) / np.log1p(rate / 1400)
    triangles = (1 - np.abs(places[:, None] - np.arange(1, bands + 1))).clip(0)
    return np.log(power @ triangles + _SILENCE)
