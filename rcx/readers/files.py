"""Opens a table, whatever its format."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from rcx.errors import DataError, RcxError
from rcx.readers import typed, wide
from rcx.readers.grid import Grid, listing
from rcx.readers.keys import FileKeys
from rcx.readers.sizes import require_unpacked
from rcx.readers.text import read_text
from rcx.readers.workbook import read_workbook

BINARY = {
    ".npy": typed.read_array,
    ".mat": typed.read_matlab,
    **dict.fromkeys((".parquet", ".pq"), typed.read_parquet),
    **dict.fromkeys((".xlsx", ".xlsm"), read_workbook),
}
_UNREAD = """.json .jsonl .ndjson .xml .html .pdf .pkl .pickle .h5 .hdf5 .nc .feather .arrow .orc
.avro .sav .dta .sas7bdat .rds .rdata .rda .db .sqlite .tdms .edf .docx .png .jpg"""
OTHER_FORMATS = {
    **dict.fromkeys((".ts", ".wav"), "holds sequences: use data.kind=sequences"),
    ".npz": "holds several arrays: use data.kind=sequences, or save one as .npy",
    **dict.fromkeys((".xls", ".xlsb", ".ods", ".numbers"), "is not read: save it as .xlsx or CSV"),
    **dict.fromkeys((".tar", ".tgz", ".7z", ".rar", ".zst"), "is not read: unpack it first"),
    **dict.fromkeys(_UNREAD.split(), "is not read: save it as CSV or Parquet"),
}


def _open_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if n[-1:] != "/" and not n.startswith("__MACOSX")]
        if len(names) != 1:
            raise DataError(f"{path} holds {listing(names) or 'nothing'}: unpack the one to read")
        return archive.open(names[0])


_PACKED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PACKED[".zip"] = _open_member
_DAMAGED = (OSError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


def find_format(path: Path) -> str:
    """The suffix of a file that can be opened, or of what is packed in it."""
    if path.is_dir() and typed.parquet_parts(path):
        return ".parquet"
    try:
        path.open("rb").close()
    except OSError as error:
        raise DataError(f"{path} cannot be opened ({error.strerror}): check the path") from error
    require_unpacked(path, path.stat().st_size, copies=6)
    if (suffix := path.suffix.lower()) not in _PACKED:
        return suffix
    inner = path.stem
    if suffix == ".zip" and zipfile.is_zipfile(path):
        inner = _unpacked(path, 0)[0]
    if (suffix := Path(inner).suffix.lower()) in (*BINARY, ".npz"):
        raise DataError(f"{path} holds a {suffix} file, and only text may be packed: unpack it")
    return suffix


def _unpacked(path: Path, chunk: int = 2**24) -> tuple[str, bytearray]:
    """The name and the bytes of what is packed in a file. Its size may be known only at its end."""
    content = bytearray()
    try:
        with _PACKED[path.suffix.lower()](path) as file:
            while more := file.read(chunk):
                require_unpacked(path, len(content) + len(more), copies=6)
                content += more
            return getattr(file, "name", ""), content
    except _DAMAGED as error:
        raise DataError(f"{path} cannot be unpacked ({error}): copy it again") from error


def read_characters(path: Path, encoding: str) -> str:
    """A text file, which may be compressed, with every kind of line end as a line feed."""
    try:
        if path.suffix.lower() in _PACKED:
            return io.TextIOWrapper(io.BytesIO(_unpacked(path)[1]), encoding).read()
        return path.read_text(encoding)
    except UnicodeError as error:
        raise DataError(
            f"{path} is not {encoding.removesuffix('-sig')} text ({error}). Save it as UTF-8, or "
            "name its encoding, like data.encoding=cp1252 or data.encoding=utf-16"
        ) from error
    except LookupError as error:
        raise DataError(f"data.encoding: {encoding!r} is not a text encoding") from error


def read_grid(path: Path, keys: FileKeys) -> Grid:
    """A file's table, with time down its rows."""
    suffix, source = find_format(path), str(path)
    if suffix in OTHER_FORMATS:
        raise DataError(f"{path} is a {suffix} file, which {OTHER_FORMATS[suffix]}")
    text = "" if suffix in BINARY else read_characters(path, keys.encoding)
    if suffix == ".tsf":
        return wide.read_tsf(source, text, keys)
    if suffix not in (*BINARY, ".arff"):
        return wide.read_lines(source, text, keys) or wide.melted(read_text(source, text, keys))
    try:
        grid = BINARY[suffix](path, keys) if suffix in BINARY else typed.read_arff(path, text, keys)
    except RcxError:
        raise
    except Exception as error:  # these libraries raise many kinds for a damaged file
        raise DataError(f"{path} is not a whole {suffix} file ({error}): save it again") from error
    return wide.melted(grid)
