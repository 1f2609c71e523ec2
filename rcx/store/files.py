"""Single files that a crash leaves either as they were or complete."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rcx._runtime.atomic import replacing
from rcx.errors import DataError

FORMAT = 1
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def inert(text: str) -> str:
    """Text that a terminal shows and does not obey: an escape code is spelt out, as \\x1b."""
    return _CONTROL.sub(lambda found: f"\\x{ord(found[0]):02x}", text)


def write_text(path: Path, text: str) -> None:
    """Replace a file with UTF-8 text."""
    with replacing(path) as draft:
        draft.write_bytes(text.encode(errors="backslashreplace"))


def to_json(value: Any) -> str:
    """Strict JSON: null stands for NaN and the infinities."""
    return json.dumps(_plain(value), indent=2, allow_nan=False)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def write_json(path: Path, value: Any) -> None:
    """Replace a file with strict JSON."""
    write_text(path, to_json(value) + "\n")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the ways in which a stored file can be damaged into one message."""
    try:
        yield
    except DataError:
        raise
    except (OSError, ValueError, LookupError, RecursionError) as error:
        cause = getattr(error, "strerror", None) or str(error)[:200]
        raise DataError(
            f"{path} is missing or damaged ({cause}): restore it, or repeat the run"
        ) from None


def read_json(path: Path) -> dict[str, Any]:
    """A stored JSON object, of a format that this version knows."""
    with reading(path):
        value = json.loads(path.read_bytes())
        if not isinstance(value, dict):
            raise ValueError("not a JSON object")
    if value.get("format", FORMAT) != FORMAT:
        raise DataError(
            f"{path} has format {value['format']}, and this rcx reads format {FORMAT}: upgrade rcx"
        )
    return value
