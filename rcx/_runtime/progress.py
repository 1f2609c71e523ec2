"""Progress of long work, reported without knowing who listens."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")

# The command line sets a listener: (items, description) -> the same items, as they are used.
listener: ContextVar[Callable[[Sequence[Any], str], Iterable[Any]] | None] = ContextVar(
    "listener", default=None
)


def track(items: Sequence[T], description: str) -> Iterable[T]:
    """Iterate over `items`, telling the listener, if any, how far the work is."""
    report = listener.get() if len(items) > 1 else None
    return items if report is None else report(items, description)
