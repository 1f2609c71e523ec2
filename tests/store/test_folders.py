import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

from rcx._runtime.atomic import replacing
from rcx.errors import DataError, RcxError
from rcx.store import folders
from rcx.store.files import read_json, write_json

NOON = datetime(2030, 1, 2, 12)


def make(runs, text="seed: 0", name="demo"):
    return folders.create(runs, name, lambda d: (d / "config.yaml").write_text(text), NOON)


@pytest.fixture(params=["links", "no links"])
def runs(request, tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise PermissionError

    if request.param == "no links":
        monkeypatch.setattr(Path, "symlink_to", refuse)
    return tmp_path / "runs"


def test_folders_made_in_one_second_are_all_kept(runs):
    def work(number):
        folders.mark_latest(folder := make(runs, str(number)))
        return folder

    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(work, range(40)))
    assert [(folder / "config.yaml").read_text() for folder in made] == list(map(str, range(40)))
    assert set(folders.listing(runs)) == set(made)
    assert folders.resolve(runs / "latest") in made
    assert len(list(runs.iterdir())) == 41


def test_latest_survives_a_move(runs):
    for _ in range(2):
        folders.mark_latest(last := make(runs))
    moved = runs.rename(runs.with_name("elsewhere"))
    assert last.name == "2030-01-02T12-00-00_demo-2"
    assert folders.resolve(moved / "latest") == moved / last.name
    assert folders.resolve("latest", moved) == moved / last.name
    assert folders.follow(moved / "latest" / "config.yaml").is_file()


def test_latest_goes_on_in_a_copy_that_followed_links(runs):
    folders.mark_latest(make(runs, "old"))
    copy = shutil.copytree(runs, runs.with_name("copy"))
    assert (folders.resolve(copy / "latest") / "config.yaml").read_text() == "old"
    folders.mark_latest(new := make(copy))
    assert folders.resolve(copy / "latest") == new
    assert len(folders.listing(copy)) == 2


def test_latest_moves_on_where_nothing_is_renamed_over_a_link(tmp_path, monkeypatch):
    def as_on_windows(source, target):
        if target.is_symlink():
            raise PermissionError
        return source.rename(target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    for _ in range(3):
        folders.mark_latest(last := make(tmp_path))
        assert folders.resolve(tmp_path / "latest") == last


def test_a_repeat_is_named_after_its_origin(tmp_path):
    sweep, copy = make(tmp_path), tmp_path / "keep"
    for folder in (sweep / "best", copy):
        folder.mkdir()
        (folder / "metrics.json").touch()
    (sweep / "sweep.json").touch()
    files = [sweep / "best.yaml", sweep / "best/config.yaml", copy / "config.yaml", Path("a.yaml")]
    assert list(map(folders.title, files)) == ["demo", "demo", "keep", "a"]


def test_a_folder_is_invisible_until_whole_and_gone_if_it_fails(tmp_path):
    def fill(draft):
        (draft / "config.yaml").write_text("seed: 0")
        assert folders.listing(tmp_path) == []
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        folders.create(tmp_path, "demo", fill)
    assert list(tmp_path.iterdir()) == []


def test_a_replacement_is_whole_or_absent(tmp_path):
    best = folders.replace(tmp_path / "best", lambda draft: (draft / "a").touch())
    folders.replace(best, lambda draft: (draft / "b").touch())
    assert sorted(tmp_path.rglob("*")) == [best, best / "b"]
    with pytest.raises(ZeroDivisionError):
        folders.replace(best, lambda draft: 1 / 0)
    assert list(tmp_path.iterdir()) == []


def test_a_name_cannot_leave_the_runs_folder(tmp_path):
    assert make(tmp_path, name="../a:b/" + "x" * 300).parent == tmp_path


def test_a_sweep_stands_for_its_winner(tmp_path):
    sweep = make(tmp_path / "my runs")
    (sweep / "sweep.json").touch()
    with pytest.raises(DataError) as refusal:
        folders.resolve_run(sweep)
    assert shlex.split(str(refusal.value))[-2:] == ["--resume", sweep.as_posix()]
    (sweep / "metrics.json").touch()
    with pytest.raises(DataError, match="no winner"):
        folders.resolve_run(sweep)
    (sweep / "best").mkdir()
    assert folders.resolve_run(sweep) == sweep / "best"


def test_what_is_no_run_is_refused(tmp_path):
    with pytest.raises(DataError, match="names no run"):
        folders.resolve(tmp_path / "latest")
    with pytest.raises(DataError, match="not the folder of a run"):
        folders.resolve(tmp_path)
    (tmp_path / "file").touch()
    with pytest.raises(RcxError, match="--runs-dir"):
        folders.require_writable(tmp_path / "file" / "runs")


def test_json_is_strict_and_a_failed_write_keeps_the_old_file(tmp_path):
    write_json(path := tmp_path / "m.json", {"a": [float("nan"), float("inf"), 1]})
    with pytest.raises(OSError, match=r"m\.json'"), replacing(path) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert read_json(path) == {"a": [None, None, 1]}
    assert list(tmp_path.iterdir()) == [path]
