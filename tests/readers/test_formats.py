import bz2
import gzip
import io
import lzma
import zipfile
from datetime import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

from rcx._runtime import limits
from rcx.data.sequences import Labelled
from rcx.data.table import Table
from rcx.errors import DataError

DAYS = pd.date_range("2024-01-05", periods=20)
Y = np.round(1.096 + np.arange(20) * 0.313, 3)
FRAME = pd.DataFrame({"date": DAYS, "y": Y})


def in_every_format(frame, folder, **keys):
    frame.to_csv(folder / "a.csv", index=False)
    frame.to_excel(folder / "a.xlsx", index=False)
    frame.to_parquet(folder / "a.parquet")
    source = Table(path="-", **keys)
    files = [Table(path=folder / f"a.{s}", **keys).load() for s in ("csv", "xlsx", "parquet")]
    return [*files, source.load(frame)]


@given(
    values=st.lists(st.integers(-(10**7), 10**7), min_size=6, max_size=12),
    places=st.sampled_from([0, 1, 3, 3]),
    step=st.sampled_from(["D", "h", "MS", "250ms", "date and hour"]),
    id=st.sampled_from([7, "a b", 2.5, pd.Timestamp("2020-02-03")]),
    note=st.sampled_from(["1,5", "1.234,5", "=", "2,000"]),
)
@settings(max_examples=20)
def test_a_table_is_the_same_in_every_format(tmp_path_factory, values, places, step, id, note):
    count, parted = len(values), step == "date and hour"
    times = pd.date_range(
        "2024-01-31 20:00"[: 10 + 6 * parted], periods=count, freq=step[-4] if parted else step
    )
    clock = {"date": times.normalize(), "hour": times.hour} if parted else {"date": times}
    y = np.array(values) / 10**places
    frame = pd.DataFrame({**clock, "y": y, "shop": id, "note": [note] + [None] * (count - 1)})
    found = in_every_format(frame, tmp_path_factory.mktemp("formats"), targets="y", id="shop")
    for data in found:
        (recording,) = data.recordings
        assert recording.targets[:, 0].tolist() == y.tolist()
        assert np.array_equal(recording.times, times)
        assert (recording.id, data.clock) == (found[0].recordings[0].id, found[0].clock)


@pytest.mark.parametrize("step", ["h", "D"])
def test_zoned_times_are_read_as_their_offsets_are(load, step):
    frame = FRAME.assign(date=pd.date_range("2024-03-30 20:00", periods=20, freq=step, tz="CET"))
    written, typed = load(frame), load(frame.to_parquet(), "a.parquet")
    assert np.array_equal(typed.recordings[0].times, written.recordings[0].times)
    assert typed.clock == written.clock


def workbook(rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(list(row))
    book.save(file)
    return file.getvalue()


def test_a_text_cell_does_not_change_the_typed_ones_beside_it(load):
    cells = [*Y[:3], "1,5", "n/a", *Y[5:]]
    content = workbook([("date", "y"), *zip(DAYS, cells, strict=True)])
    truth = load(content, "a.xlsx", missing="carry", decimal="comma").recordings[0].truth[:, 0]
    np.testing.assert_array_equal(truth, [*Y[:3], 1.5, np.nan, *Y[5:]])


def test_objects_keep_their_types():
    frame = pd.DataFrame({"date": DAYS.date, "y": [Decimal(str(y)) for y in Y], "n": "1,5"})
    source = Table(path="-", targets="y", date_format="%d.%m.%Y")
    (recording,) = source.load(frame).recordings
    assert recording.targets[:, 0].tolist() == Y.tolist()
    assert np.array_equal(recording.times, DAYS)


def test_a_formula_with_no_stored_value_stops_only_its_own_column(load):
    rows = [(day, y, f"=B{row}*2") for row, (day, y) in enumerate(FRAME.to_numpy(), 2)]
    content = workbook([("date", "y", "double"), *rows])
    assert load(content, "a.xlsx", targets="y").recordings[0].targets[:, 0].tolist() == Y.tolist()
    for keys in {"targets": "double"}, {}:
        with pytest.raises(DataError, match=r"row 2, column 'double'.*formula.*save it"):
            load(content, "a.xlsx", **keys)


def test_a_formula_gives_its_stored_value(load):
    rows = [("date", "y"), *((day, "=1+1") for day in DAYS), (datetime(2024, 1, 25), '=""')]
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook(rows))) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            text = old.read(name).replace(b"<v />", b"<v></v>").replace(b"<v/>", b"<v></v>")
            text = text.replace(b"1+1</f><v>", b"1+1</f><v>2")
            new.writestr(name, text.replace(b'r="B22"', b'r="B22" t="str"'))
    assert load(file.getvalue(), "a.xlsx").recordings[0].targets[:, 0].tolist() == [2] * 20


def zipped(**members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return file.getvalue()


CSV = FRAME.to_csv(index=False).encode()
PACKED = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}
PACKED["zip"] = lambda content: zipped(a_csv=content)


@pytest.mark.parametrize("suffix", PACKED)
def test_compressed_text_is_read_whole_or_not_at_all(load, suffix):
    content = PACKED[suffix](CSV)
    assert load(content, f"a.csv.{suffix}").recordings[0].targets[:, 0].tolist() == Y.tolist()
    with pytest.raises(DataError, match="cannot be unpacked"):
        load(content[:-30], f"a.csv.{suffix}")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.sav", b"$FL2", r"\.sav file, which is not read"),
        ("a.json.gz", gzip.compress(b"{}"), r"\.json file, which is not read"),
        ("a.zip", zipped(a_csv=CSV, b_csv=CSV), "'a.csv', 'b.csv': unpack"),
        ("a.zip", zipped(a_xlsx=CSV), "only text may be packed"),
        ("a.mat", b"MATLAB 7.3".ljust(124) + b"\0\2IM", "-v7"),
        ("a.arff", b"@attribute bag relational\n@data\n", "relational"),
        ("a.tsf", b"@attribute name string\n@data\nT1:1,2\nT2\n", "line 4"),
    ],
    ids=range(7),
)
def test_other_formats_are_refused_by_name(load, name, content, message):
    with pytest.raises(DataError, match=message):
        load(content, name)


def test_a_parquet_folder_is_one_table(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/_SUCCESS").touch()
    for row in range(12):
        FRAME[["y"]][row : row + 1].to_parquet(tmp_path / f"parts/part.{row}.parquet", index=False)
    (recording,) = Table(path=tmp_path / "parts").load().recordings
    assert recording.targets[:, 0].tolist() == Y[:12].tolist()
    shops = pd.concat([FRAME.assign(shop=shop) for shop in "ab"], ignore_index=True)
    shops.to_parquet(tmp_path / "shops", partition_cols=["shop"])
    found = Table(path=tmp_path / "shops", id="shop").load().recordings
    assert {r.id: r.targets[:, 0].tolist() for r in found} == dict.fromkeys("ab", Y.tolist())


def test_matlab_vectors_of_one_length_are_columns(load):
    file = io.BytesIO()
    arrays = {"y": Y, "u": np.c_[Y, -Y], "fs": 100, "short": Y[:9], "note": "rig"}
    scipy.io.savemat(file, arrays, do_compression=True)
    data = load(file.getvalue(), "a.mat", time=False)
    assert data.target_names == ("y", "u_1", "u_2")
    assert np.array_equal(data.recordings[0].targets, np.c_[Y, Y, -Y])
    assert len(load(file.getvalue(), "a.mat", targets="short").recordings[0]) == 9


def repeated_text(path):
    cells = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 10_000])
    pyarrow.parquet.write_table(pa.table({"y": cells}), path, store_schema=False)


def chained_text(path):
    table, keys = pa.table({"y": ["x" * 1000] * 5000}), {"column_encoding": "DELTA_BYTE_ARRAY"}
    pyarrow.parquet.write_table(table, path, use_dictionary=False, **keys)


def far_cell(path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD300"] = 1
    book.save(path)


def zeros(path):
    np.savez_compressed(path, X=np.zeros((200, 20_000), np.int8), y=np.zeros(200))


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.parquet", repeated_text),
        ("a.parquet", chained_text),
        ("a.xlsx", far_cell),
        ("a.npz", zeros),
    ],
)
def test_a_small_file_that_unpacks_hugely_is_refused(tmp_path, monkeypatch, name, write):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**6)
    write(path := tmp_path / name)
    with pytest.raises(DataError, match=r"unpacks to .* MB"):
        (Labelled if name == "a.npz" else Table)(path=path).load()


@pytest.mark.parametrize(
    ("limit", "name", "message"),
    [
        *(("ROWS", name, "20 rows") for name in ("a.csv", "a.csv.gz", "a.parquet", "a.npy")),
        *(("COLUMNS", name, "columns") for name in ("a.csv", "a.parquet", "a.npy")),
        ("IDS", "a.csv", "20 series"),
    ],
)
def test_limits_hold_for_files(load, monkeypatch, limit, name, message):
    frame, array = FRAME.assign(a=1, b=2, c=3), io.BytesIO()
    np.save(array, np.ones((20, 5)))
    text = frame.to_csv(index=False).encode()
    forms = {"csv": text, "gz": gzip.compress(text), "parquet": frame.to_parquet()}
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(DataError, match=f"{message}; 3 is the limit"):
        load(forms.get(name.split(".")[-1], array.getvalue()), name, id="date")


def test_unpacking_stops_at_the_limit(load, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**6)
    with pytest.raises(DataError, match="unpacks to 50 MB or more"):
        load(gzip.compress(b"0\n" * 10**6) * 100, "a.csv.gz")


def test_a_parquet_file_of_countless_equal_rows_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 10**7)  # and eight bytes a cell are within it
    pyarrow.parquet.write_table(pa.table({"y": np.zeros(10**6)}), tmp_path / "a.parquet")
    monkeypatch.setattr(pd, "read_parquet", None)
    with pytest.raises(DataError, match="unpacks to 32 MB"):
        Table(path=tmp_path / "a.parquet").load()
