"""The limits on a user's file, checked before it takes up memory."""

from pathlib import Path

from rcx._runtime import limits
from rcx.errors import DataError


def require_shape(source: object, rows: int = 0, columns: int = 0, ids: int = 0) -> None:
    counts = {"rows": (rows, limits.ROWS), "columns": (columns, limits.COLUMNS)}
    for noun, (count, most) in (counts | {"series": (ids, limits.IDS)}).items():
        if count > most:
            raise DataError(f"{source} has {count:,} {noun}; {most:,} is the limit: use part of it")
    limits.require_memory(24.0 * rows * columns, f"Reading {source}", "use part of it")


def require_unpacked(path: Path, size: float, copies: float = 3) -> None:
    """Refuse a file, or a folder, that grows out of all proportion to `size` bytes.

    Reading it will take the memory of so many `copies`.
    """
    files = path.rglob("*") if path.is_dir() else [path]
    packed = sum(file.stat().st_size for file in files)
    if size > max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * packed):
        raise DataError(
            f"{path} unpacks to {size / 1e6:,.0f} MB or more. The limit is "
            f"{limits.UNPACKED_BYTES / 1e6:.0f} MB, or {limits.UNPACKED_RATIO} times a file's own "
            "size: use part of it, or save it uncompressed, as CSV or with numpy.savez"
        )
    limits.require_memory(copies * size, f"Reading {path}", "use part of it")
