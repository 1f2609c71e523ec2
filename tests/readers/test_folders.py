import numpy as np
import pandas as pd
import pytest
from scipy.io import wavfile

from rcx.cli import main
from rcx.data.sequences import Labelled
from rcx.errors import DataError
from rcx.readers.audio import log_mel


def tone(hertz, rate=8000, seconds=0.2):
    return 0.5 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)


def write(path, content, rate=8000):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        wavfile.write(path, rate, content)


def test_a_tone_lands_in_the_band_that_the_mel_scale_gives_it():
    mels = np.linspace(0, 2595 * np.log10(1 + 4000 / 700), 26)[1:-1]
    for band, hertz in enumerate(700 * (10 ** (mels / 2595) - 1)):
        bands = log_mel(tone(hertz), 8000, 24)
        assert bands.shape == (18, 24)  # 25 ms every 10 ms
        assert (bands.argmax(axis=1) == band).all()


@pytest.mark.parametrize(
    ("samples", "rate"),
    [
        ((tone(900) * 2**15).astype(np.int16), 8000),
        ((tone(900) * 2**31).astype(np.int32), 8000),
        ((tone(900) * 2**7 + 128).round().astype(np.uint8), 8000),
        (np.column_stack([2 * tone(900), 0 * tone(900)]), 8000),
        (tone(900, 44100).astype(np.float32), 44100),
    ],
    ids=["int16", "int32", "uint8", "stereo", "44.1 kHz"],
)
def test_a_sound_reads_the_same_however_it_was_saved(tmp_path, samples, rate):
    write(tmp_path / "a/x.WAV", samples, rate)
    write(tmp_path / "b/x.wav", tone(900))
    saved, plain = np.exp(Labelled(path=tmp_path).load().values)
    assert saved == pytest.approx(plain, abs=0.005)
    raw = Labelled(path=tmp_path, bands=0).load().values
    assert raw[0, 0, 50:-50, 0] == pytest.approx(tone(900)[50:-50], abs=0.01)


def test_quiet_ends_are_cut_and_a_click_cuts_nothing(tmp_path):
    write(tmp_path / "a/late.wav", np.pad(tone(900), 2000))
    write(tmp_path / "b/faint.wav", tone(900, seconds=1) / 1000 + (np.arange(8000) == 4000))
    assert Labelled(path=tmp_path).load().lengths.tolist() == [22, 98]


def test_tables_are_matched_by_name_and_lose_what_gives_the_label_away(tmp_path):
    write(tmp_path / "walk/ann/1.csv", "time,x,y,code\n0.0,1,4,7\n0.1,3,6,7\n0.2,2,5,7\n")
    write(tmp_path / "run/1.csv", "y;x;code;time\n10;8;9;0.1\n9;5;9;0.0\n")
    for litter in ("labels.csv", "run/._1.csv", "run/notes.md", ".cache/1.csv"):
        write(tmp_path / litter, "not a recording")
    data = Labelled(path=tmp_path).load()
    assert data.ids.tolist() == ["run/1.csv", "walk/ann/1.csv"]
    assert [data.classes[label] for label in data.labels] == ["run", "walk"]
    assert data.values[:, 0].tolist() == [[[9, 5], [10, 8], [0, 0]], [[4, 1], [6, 3], [5, 2]]]


@pytest.mark.parametrize("suffix", [".wav", ".csv"])
def test_folders_go_through_init_run_predict_and_update(suffix, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for part, label, index in np.ndindex(2, 2, 4):
        sound = tone(300 + 1500 * label, seconds=0.05) + rng.normal(0, 0.05, 400)
        path = tmp_path / ("old", "new")[part] / ("low", "high")[label] / f"{index}{suffix}"
        write(path, sound if suffix == ".wav" else "\n".join(map(str, sound[:40])))

    def rcx(command):
        assert main([*command.split(), "--no-plots"]) == 0
        return " ".join(" ".join(capsys.readouterr()).split())

    rcx("init old --test new")
    assert "Recall in test: 'high' 100%, 'low' 100%" in rcx("run old.yaml delay_lines=4")
    for source, count in (("new", 8), ("new/high", 4), (f"new/high/0{suffix}", 1)):
        rcx(f"predict runs/latest {source} -o out.csv")
        assert pd.read_csv("out.csv").prediction.tolist() == (["high"] * 4 + ["low"] * 4)[:count]
    assert "Recall in online" in rcx("update runs/latest new")
    assert main(["update", "runs/latest", "-"]) == 2
    assert "give a file or a folder" in capsys.readouterr().err
    assert "nothing new to learn" in rcx("update runs/latest new")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a/x.mp3": "ID3"}, "holds no recordings"),
        ({"a/x.wav": "ID3 and so on"}, r"x\.wav cannot be read as WAV"),
        ({"a/x.wav": ""}, r"x\.wav cannot be read as WAV"),
        ({"a/x.wav": np.empty(0)}, r"x\.wav holds no samples"),
        ({"x.wav": tone(900)}, "give each class a subfolder"),
        ({"Train/a/x.wav": tone(900), "Test/a/x.wav": tone(900)}, "holds a split, not classes"),
        ({"a/1.csv": "x,y\n1,5\n4,2\n", "b/2.csv": "x,y\n1,5\n,7\n4,2\n"}, r"2\.csv, line 3.*'x'"),
        ({"a/1.csv": "x,y\n1,5\n4,2\n", "b/2.csv": "x,z\n1,5\n4,2\n"}, r"2\.csv.*'y'"),
    ],
)
def test_a_bad_folder_is_refused_by_its_cause(tmp_path, files, message):
    for name, content in files.items():
        write(tmp_path / name, content)
    with pytest.raises(DataError, match=message):
        Labelled(path=tmp_path).load()
