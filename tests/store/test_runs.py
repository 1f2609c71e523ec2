import csv
import io
from dataclasses import asdict, replace
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from records import class_record, forecast_record

from rcx.cli import main
from rcx.errors import DataError
from rcx.experiment import Result
from rcx.models.series import SeriesModel
from rcx.preprocessing.scaler import Scaler
from rcx.store import predictions, runs, sheets

AWKWARD = ("=1+1", "'=x", "NA", "-1", "007", 'a,"b"\nc', "売上", "@x")


def store(record, folder):
    fitted = SeriesModel((), Scaler.identity(0), ())
    result = Result(**vars(record), fitted=fitted, checksum="abc")
    runs.write(result, folder, ["rcx"], datetime.now())


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize(
    "record",
    [
        forecast_record(20, 30),
        forecast_record(20, 30, horizon=5),
        forecast_record(20, 30, horizon=5, channels=AWKWARD, ids=AWKWARD, dated=True),
        class_record(),
        class_record(AWKWARD),
    ],
)
def test_a_record_reads_back_exactly(record, tmp_path, monkeypatch):
    monkeypatch.setattr(sheets, "CHUNK", 17)
    store(record, tmp_path)
    found = runs.read(tmp_path)
    np.testing.assert_equal(asdict(found), asdict(record))
    assert list(found.predictions) == list(record.predictions)
    cells = {cell for path in tmp_path.glob("*.csv") for row in rows(path) for cell in row}
    assert not {cell for cell in cells if cell.startswith(("=", "@"))}


def test_the_columns_of_a_series(tmp_path):
    record = forecast_record(3, 2, horizon=2, ids=("a",), dated=True)
    record.predictions["train"].low[:] = np.nan
    store(record, tmp_path)
    names, first, *_ = rows(tmp_path / "predictions.csv")
    assert ",".join(names) == "phase,id,origin,step,time,channel,truth,prediction,low,high"
    assert first[:6] == ["train", "a", "0", "1", "2020-01-02", "y"]
    assert (float(first[6]), first[8]) == (record.predictions["train"].truth[0, 0], "")
    names, first, _ = rows(tmp_path / "forecast.csv")
    assert (names, first[:2]) == (["day", "shop", "y", "y_low", "y_high"], ["2020-01-06", "a"])


def test_the_columns_of_classes_with_a_missing_label(tmp_path):
    record = class_record(("-1", "1"), count=2)
    test = replace(record.predictions["test"], label=np.array([0, -1]))
    store(replace(record, predictions={"test": test}), tmp_path)
    assert [row[:4] for row in rows(tmp_path / "predictions.csv")[1:]] == [
        ["test", "0", "-1", "1"],
        ["test", "1", "", "1"],
    ]
    assert rows(tmp_path / "predictions.csv")[0][4:] == ["score_-1", "score_1"]
    assert runs.read(tmp_path).predictions["test"].label.tolist() == [0, -1]


@settings(max_examples=200)
@given(st.text("=+-@'\",\r\n\t 1.ea", max_size=6), st.floats(allow_nan=False, allow_infinity=False))
def test_cells_survive_any_csv_reader(text, number):
    line = sheets.lines([np.array([text], object), np.array([number])])
    [(written, digits)] = csv.reader(io.StringIO(line, newline=""))
    assert (sheets.restored(written), float(digits)) == (text, number)
    if written.lstrip().startswith(("=", "+", "-", "@")):
        float(written)


@pytest.mark.parametrize("name", ["metrics.json", "predictions.csv", "exhibits.npz"])
@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_a_damaged_file_is_named(tmp_path, name, kept):
    store(forecast_record(20, 30), tmp_path)
    content = (tmp_path / name).read_bytes()
    (tmp_path / name).unlink()
    if kept is not None:
        (tmp_path / name).write_bytes(content[: int(kept * len(content))])
    with pytest.raises(DataError, match=name):
        runs.read(tmp_path)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yaml", "data: {kind: sine}"),
        ("config.yaml", "data: {kind: sine}\ntask: {lead: 1}"),
        ("metrics.json", '{"status": "ok", "phases": {"train": 1}}'),
    ],
)
def test_a_file_edited_out_of_shape_is_named(tmp_path, name, text):
    store(forecast_record(20, 30), tmp_path)
    (tmp_path / name).write_text(text)
    with pytest.raises(DataError, match=f"{name} .*lacks"):
        runs.read(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    record = forecast_record(20, 30)
    store(replace(record, metrics=record.metrics | {"format": 2}), tmp_path)
    with pytest.raises(DataError, match=r"format 2.*upgrade"):
        runs.read(tmp_path)


def test_a_wide_run_is_stored_compactly_and_gives_the_same_csv(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    values = np.sin(np.arange(300)[:, None] / 7 + np.arange(8)).round(6).astype(str).tolist()
    lines = map(",".join, [["@a", "'@b", *"cdefgh"], *values])
    (tmp_path / "wide.csv").write_text("\n".join(lines))
    (tmp_path / "c.yaml").write_text(
        "data: {kind: table, path: wide.csv}\nreservoir: {units: 20}\n"
        "readout: {kind: ridge, ridge: 0.01}"
    )
    assert main(["run", "c.yaml", "--no-plots"]) == 0
    plain = (tmp_path / "runs/latest/predictions.csv").read_text()
    monkeypatch.setattr(predictions, "LARGE", 1000)
    assert main(["run", "c.yaml", "--no-plots"]) == 0
    (stored,) = tmp_path.glob("runs/latest/predictions.*")
    assert stored.stat().st_size < len(plain) / 2
    capsys.readouterr()
    assert main(["show", "--predictions"]) == 0
    assert capsys.readouterr().out == plain
