"""The VALUES of `rcx sweep KEY=VALUES`: a range, a list, or one value."""

import math
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic_core import to_jsonable_python

from rcx._runtime import limits
from rcx.config.text import parse_value, scalar
from rcx.errors import ConfigError

FORMS = "write LOW:HIGH, LOW:HIGH:STEP, log:LOW:HIGH, or a list such as 0.1,0.5"
EVENLY_SPACED = 9
EVERY_INTEGER = 20


@dataclass(frozen=True)
class Range:
    """The numbers from `low` to `high`, both ends in; with `whole`, only the integers."""

    low: int | float
    high: int | float
    step: int | float | None = None
    log: bool = False
    whole: bool = False

    def grid(self, key: str) -> list[int | float]:
        """The values that a grid tries. They are found in decimal, so 0.1 + 0.2 is 0.3."""
        low, high = Decimal(str(self.low)), Decimal(str(self.high))
        if self.log:
            values = [low.scaleb(decade) for decade in range((high / low).adjusted() + 1)]
        else:
            step = self._step(key, high - low)
            values = [low + index * step for index in range(math.ceil((high - low) / step))]
        convert = round if self.whole else float
        return list(dict.fromkeys(convert(value) for value in [*values, high]))

    def _step(self, key: str, span: Decimal) -> Decimal:
        if self.step is None:
            every = self.whole and span < EVERY_INTEGER
            return Decimal(1) if every else span / (EVENLY_SPACED - 1)
        step = Decimal(str(self.step))
        if self.whole and self.step % 1:
            raise ConfigError(f"{key}: this key takes integers, so its step cannot be {self.step}")
        if span / step >= limits.TRIALS:
            raise ConfigError(
                f"{key}: steps of {self.step} make more than {limits.TRIALS:,} trials, the limit: "
                "take a larger step, or no step and --search random"
            )
        return step


def parse(key: str, given: Any) -> Range | list[Any]:
    """What was typed for a key, written for it in a `sweep:` block, or given from Python."""
    given = to_jsonable_python(given, fallback=_plain)
    if isinstance(given, str):
        text = given.strip()
        first, colon, _ = text.partition(":")
        if colon and (first.strip() in ("log", "") or is_number(scalar(first.strip()))):
            return _range(key, text)
        given = _list(key, text)
    if not isinstance(given, list):
        return [given]
    if not given:
        raise ConfigError(f"{key}: there is nothing to try: {FORMS}")
    seen = set()
    for value in given:
        if (name := value if is_number(value) else repr(value)) in seen:
            raise ConfigError(f"{key}: {value} is listed twice: keep one")
        seen.add(name)
    return given


def _plain(value: Any) -> Any:
    """A NumPy or pandas value, or a `range`, as Python's numbers and lists."""
    if not isinstance(value, range) and not hasattr(value, "tolist"):
        raise ConfigError(f"a {type(value).__name__} cannot be swept: {FORMS}")
    return list(value) if isinstance(value, range) else value.tolist()


def is_number(value: Any) -> bool:
    """Whether a value is an integer or a float; `True` is neither."""
    return type(value) in (int, float)


def _list(key: str, text: str) -> list[Any]:
    if text.startswith(("[", "{", '"', "'")):  # commas within brackets or quotes do not part values
        return parse_value(f"[{text}]", key)
    words = [word.strip() for word in text.split(",")]
    if any(letter in text for letter in "[{"):
        return parse_value(f"[{text}]", key) if len(words) > 1 else [text]
    if not all(words):
        raise ConfigError(f"{key}: {text[:80]!r} has an empty value: write the list with no spaces")
    return [scalar(word) for word in words]


def _range(key: str, text: str) -> Range:
    parts = [scalar(part.strip()) for part in text.split(":")]
    log = parts[0] == "log"
    numbers = parts[log:]
    problem = ""
    if not (all(map(is_number, numbers)) and 2 <= len(numbers) <= (2 if log else 3)):
        problem = f"is not a range: {FORMS}"
    elif numbers[0] >= numbers[1]:
        problem = "does not rise: write the lower end first"
    elif not math.isfinite(numbers[1] - numbers[0]):
        problem = "is too wide: bring its ends closer"
    elif log and numbers[0] <= 0:
        problem = "must lie above 0, being logarithmic: start it at a small number, such as 1e-12"
    elif numbers[2:] and numbers[2] <= 0:
        problem = "needs a step above 0"
    elif numbers[2:] and Decimal(str(numbers[2])) > Decimal(str(numbers[1])) - Decimal(
        str(numbers[0])
    ):
        problem = "has a step that is longer than the range: write LOW:HIGH:STEP"
    if problem:
        raise ConfigError(f"{key}: {text[:80]} {problem}")
    return Range(numbers[0], numbers[1], numbers[2] if numbers[2:] else None, log)
