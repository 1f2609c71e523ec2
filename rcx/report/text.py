"""Numbers, names and settings as short text, for tables, figures and pages alike."""

import json
from collections.abc import Mapping
from typing import Any

ABSENT = "-"
SHARES = ("accuracy", "coverage")  # metrics shown as percentages


def number(value: float | None, metric: str = "") -> str:
    """Three significant digits or the whole part, whichever says more."""
    if value is None:
        return ABSENT
    if metric in SHARES:
        return f"{value:.2%}" if metric == "accuracy" else f"{value:.1%}"
    if metric == "r2" and abs(value) < 10:
        return f"{value:.4f}"
    if 99.95 <= abs(value) < 1e7:
        return f"{value:,.0f}"
    if value and not 1e-3 <= abs(value) < 1e7:
        digits, exponent = f"{value:.2e}".split("e")
        return f"{digits}e{int(exponent)}"
    return f"{value:#.3g}" if value else "0"


def shorten(text: object, width: int = 40) -> str:
    """One line of at most `width` characters, with nothing that a terminal would obey."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return line if len(line) <= width else line[: width - 1] + "…"


def phase_name(phase: str) -> str:
    return phase.replace("_", " ")


def flatten(block: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested settings under their dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in block.items():
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def setting(value: Any) -> str:
    """A config value, much as it is typed."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(setting, value))}]"
    return shorten(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False), 500)
