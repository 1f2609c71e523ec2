"""Opens a file, whatever its format."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from rcx.errors import DataError, RcxError
from rcx.readers import typed, wide
from rcx.readers.grid import Grid, listing
from rcx.readers.keys import TableKeys
from rcx.readers.margins import HEAD_ROWS
from rcx.readers.sizes import require_unpacked
from rcx.readers.text import read_text
from rcx.readers.workbook import read_workbook

BINARY = {
    ".npy": typed.read_array,
    ".mat": typed.read_matlab,
    **dict.fromkeys((".parquet", ".pq"), typed.read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
}
TAGGED = {".arff": typed.read_arff, ".tsf": wide.read_tsf}  # text below lines like @attribute
_UNREAD = """.json .jsonl .ndjson .xml .html .pdf .pkl .pickle .h5 .hdf5 .nc .feather .arrow .orc
.avro .sav .dta .sas7bdat .rds .rdata .rda .db .sqlite .tdms .edf .docx .png .jpg"""
NO_TABLES = {
    **dict.fromkeys((".ts", ".wav"), "holds sequences: use data.kind=sequences"),
    ".npz": "holds several arrays: use data.kind=sequences, or save one as .npy",
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "is not read: save it as .xlsx or CSV"),
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar", ".zst"), "is not read: unpack it first"),
    **dict.fromkeys(_UNREAD.split(), "is not read: save it as CSV or Parquet"),
}


def _open_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if n[-1:] != "/" and not n.startswith("__MACOSX")]
        if len(names) != 1:
            raise DataError(f"{path} holds {listing(names) or 'nothing'}: unpack the one to read")
        return archive.open(names[0])


_PACKED: Any = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_member}
_DAMAGED = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def read_grid(path: Path, keys: TableKeys) -> Grid:
    """A file's table, with time down its rows."""
    return wide.melted(File(path, keys).grid)


@dataclass(frozen=True)
class File:
    """A user's file, which is unpacked, decoded and parsed at most once."""

    path: Path
    keys: TableKeys

    @cached_property
    def format(self) -> str:
        """The suffix of the file, or of what is packed in it."""
        if (path := self.path).is_dir() and typed.parquet_parts(path):
            return ".parquet"
        try:
            path.open("rb").close()
        except OSError as error:
            raise DataError(f"{path} cannot be opened ({error.strerror}): check the path") from None
        require_unpacked(path, path.stat().st_size, copies=6)
        if not self._unpacked:
            return path.suffix.lower()
        if (suffix := Path(self._unpacked[0]).suffix.lower()) in (*BINARY, ".npz"):
            raise DataError(f"{path} holds a {suffix} file, and only text may be packed: unpack it")
        return suffix

    @cached_property
    def _unpacked(self) -> tuple[str, io.BytesIO] | None:
        """The name and bytes of what is packed, whose size may be known only at its end."""
        path, content = self.path, io.BytesIO()
        if (suffix := path.suffix.lower()) not in _PACKED:
            return None
        try:
            with _PACKED[suffix](path) as file:
                while more := file.read(2**24):
                    require_unpacked(path, content.tell() + len(more), copies=6)
                    content.write(more)
        except _DAMAGED as error:
            raise DataError(f"{path} cannot be unpacked ({error}): copy it again") from error
        content.seek(0)
        return file.name if suffix == ".zip" else path.stem, content

    @cached_property
    def text(self) -> str:
        """The characters, with every kind of line end as a line feed."""
        encoding = self.keys.encoding
        try:
            with self._unpacked[1] if self._unpacked else self.path.open("rb") as file:
                return io.TextIOWrapper(file, encoding).read()
        except UnicodeError as error:
            raise DataError(
                f"{self.path} is not {encoding.removesuffix('-sig')} text ({error}). Save it as "
                "UTF-8, or name its encoding, like data.encoding=cp1252 or data.encoding=utf-16"
            ) from error
        except LookupError as error:
            raise DataError(f"data.encoding: {encoding!r} is not a text encoding") from error

    @cached_property
    def first_lines(self) -> list[str]:
        """Those that are not blank, as many as a table's margin may have."""
        return [line for line in self.text.split("\n", HEAD_ROWS)[:HEAD_ROWS] if line.strip()]

    @cached_property
    def grid(self) -> Grid:
        """The table, whose columns may still be times."""
        path, keys, suffix = self.path, self.keys, self.format
        if suffix in NO_TABLES:
            raise DataError(f"{path} is a {suffix} file, which {NO_TABLES[suffix]}")
        try:
            if suffix in BINARY:
                return BINARY[suffix](path, keys)
            if suffix in TAGGED:
                return TAGGED[suffix](str(path), self.text, keys)
        except RcxError:
            raise
        except Exception as error:  # these libraries raise many kinds for a damaged file
            raise DataError(
                f"{path} is not a whole {suffix} file ({error}): save it again"
            ) from None
        return wide.read_lines(str(path), self.text, keys) or read_text(str(path), self.text, keys)
