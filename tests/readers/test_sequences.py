import io
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rcx.data.sequences import Labelled
from rcx.errors import DataError, RcxError

TS = """# a comment
@problemName Tiny
@dimensions 2
@equalLength false
@classLabel true Walk run
@data
1,2,3:4,5,6:Walk
7,8:9,10:run
"""
LONG = "id,time,a,b,label\nx,2,2,5,Walk\nx,1,1,4,Walk\ny,1,7,9,run\nx,3,3,6,\ny,2,8,10,run\n"
VALUES = [[[1, 4], [2, 5], [3, 6]], [[7, 9], [8, 10], [0, 0]]]


def archive(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(name, text, **keys):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return Labelled(path=tmp_path / name, **keys).load()

    return load


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ts", TS),
        ("a.ts", "\ufeff" + TS.replace("\n", " \r\n").replace(":Walk", ":walk")),
        ("a.ts", TS.replace("7,8:9,10", "7,8,?:9,10,NaN")),
        ("a.csv", LONG),
        ("a.npz", archive(X=VALUES, y=["Walk", "run"], lengths=[3, 2])),
        ("a.npz", archive(X=np.where(VALUES, VALUES, np.nan), y=[b"Walk", b"run"])),
    ],
    ids=range(6),
)
def test_every_format_gives_the_same_sequences(load, name, content):
    data = load(name, content)
    assert data.values[:, 0].tolist() == VALUES
    assert data.lengths.tolist() == [3, 2]
    assert [data.classes[label] for label in data.labels] == ["Walk", "run"]


@pytest.mark.parametrize(
    "text",
    [
        "10\t1\t2\t3\t4\n2\t5\t6\n",
        "  1.0000000e+01  1 2 3 4\n  2.0000000e+00  5 6 NaN NaN\n",
        "t1,t2,t3,t4,class\n1,2,3,4,10\n5,6,,,2\n",
    ],
)
def test_a_row_for_each_sequence(load, text):
    data = load("a.tsv", text)
    assert (data.classes, data.labels.tolist()) == (["2", "10"], [1, 0])
    assert data.values[:, 0, :, 0].tolist() == [[1, 2, 3, 4], [5, 6, 0, 0]]


def test_an_archive_may_hold_its_test_set(load):
    data = load("a.npz", archive(X_train=VALUES, y_train=[0, 1], X_test=VALUES[:1], y_test=[1]))
    assert data.test.labels.tolist() == [1]


def test_gaps_follow_the_policy(load):
    text = TS.replace("1,2,3", "1,?,3")
    with pytest.raises(DataError, match=r"line 7, value 2 of channel 1.*missing=carry"):
        load("a.ts", text)
    assert load("a.ts", text, missing="carry").values[0, 0, :, 0].tolist() == [1, 1, 3]
    assert load("a.ts", text, missing="skip").values[0, 0].tolist() == [[1, 4], [3, 6]]


def forged():
    member, file = io.BytesIO(), io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**3)}
    np.lib.format.write_array_header_1_0(member, header)
    with zipfile.ZipFile(file, "w") as zipped:
        zipped.writestr("X.npy", member.getvalue())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.ts", TS[:-5], "line 8.*cut off"),
        ("a.ts", TS.replace(":run", ":swim"), "line 8.*swim"),
        ("a.ts", TS.replace("7,8:", ""), "line 8.*dimensions"),
        ("a.ts", TS.replace("5,6", "5,x"), "line 7, value 3 of channel 2"),
        ("a.csv", LONG.replace("3,6,", "3,6,run"), "line 5.*second label"),
        ("a.csv", LONG.replace("label", "kind"), "data.label"),
        ("a.npz", forged(), "claims"),
        ("a.npz", archive(X=np.array([[1], [2, 3]], object), y=[0, 1]), "plain arrays"),
        ("a.npz", archive(X=VALUES, y=[0]), "2 sequences"),
    ],
    ids=range(9),
)
def test_a_broken_file_is_refused(load, name, content, message):
    with pytest.raises(DataError, match=message):
        load(name, content)


PIECES = [*"\n,:@?#() -e1\0²", "true", "inf", "@timeStamps true\n", "@seriesLength 9\n", "@data"]


@settings(max_examples=200)
@given(st.lists(st.tuples(st.integers(0, len(TS)), st.integers(0, 9), st.sampled_from(PIECES))))
def test_a_damaged_ts_file_is_read_or_refused(load, edits):
    text = TS
    for place, removed, inserted in edits:
        text = text[:place] + inserted + text[place + removed :]
    try:
        data = load("a.ts", text, missing="carry")
    except RcxError:
        return
    assert np.isfinite(data.values).all()
    assert data.lengths.min() > 0


@pytest.mark.parametrize(
    ("name", "sizes", "classes"),
    [
        ("BasicMotions_{}.ts", (40, 40, 100, 6), 4),
        ("ECG200_{}.tsv", (100, 100, 96, 1), 2),
        ("GunPoint_{}.ts", (50, 150, 150, 1), 2),
        ("ItalyPowerDemand_{}.ts", (67, 1029, 24, 1), 2),
        ("JapaneseVowels_{}.ts", (270, 370, 26, 12), 9),
    ],
)
def test_published_files(real_data, name, sizes, classes):
    train, test = (real_data / "sequences" / name.format(part) for part in ("TRAIN", "TEST"))
    data = Labelled(path=train, test_path=test).load()
    assert (len(data), len(data.test), *data.values.shape[2:]) == sizes
    assert len(data.classes) == classes
