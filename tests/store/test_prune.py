"""`rcx prune` deletes only what newer runs have replaced."""

import json

import pytest

from rcx.cli import main
from rcx.store import folders


@pytest.fixture
def make(tmp_path):
    def run(name, config="", path="a.csv", origin=None):
        def fill(folder):
            (folder / "config.yaml").write_text(
                f"data: {{kind: table, path: {path}}}\ntask: {{kind: forecast}}\n{config}"
            )
            metrics = {"status": "ok", "phases": {}, "update": {"origin": origin}}
            (folder / "metrics.json").write_text(json.dumps(metrics))

        return folders.create(tmp_path, name, fill)

    return run


def test_it_lists_first_and_keeps_the_newest_of_each_name(make, tmp_path, capsys):
    runs = [make("sales"), *(make("sales_update") for _ in range(4))]
    folders.mark_latest(runs[-1])
    assert main(["prune", "--runs-dir", str(tmp_path)]) == 0
    *listed, advice = capsys.readouterr().out.splitlines()
    assert listed == [*map(str, runs[1:4])] and "--yes" in advice
    assert folders.listing(tmp_path) == runs
    assert main(["prune", "--keep", "2", "--yes", "--json", "--runs-dir", str(tmp_path)]) == 0
    assert json.loads(capsys.readouterr().out)["runs"] == [*map(str, runs[1:3])]
    assert sorted(tmp_path.iterdir()) == [runs[0], *runs[3:], tmp_path / "latest"]


@pytest.mark.parametrize("link", [True, False])
def test_what_is_still_needed_stays(make, tmp_path, link):
    source, linked, unfinished, renamed, _ = (make("a") for _ in range(5))
    latest = make("a", f"reservoir: {{weights: {source / 'model.npz'}}}")
    make("a")
    if link:
        folders.mark_latest(latest)
    else:
        (tmp_path / "latest").write_text(latest.name + "\n")
    (tmp_path / "production").symlink_to(linked)
    (unfinished / "metrics.json").unlink()
    renamed = renamed.rename(tmp_path / "paper")
    assert main(["prune", "--keep", "0", "--yes", "--runs-dir", str(tmp_path)]) == 0
    kept = {folder.resolve() for folder in folders.listing(tmp_path)}
    assert kept == {source, linked, unfinished, renamed, latest}


def test_a_model_of_other_data_or_from_another_run_is_not_replaced(make, tmp_path):
    runs = [make("a"), make("a", path="b.csv"), *(make("a_update", origin=o) for o in "xy")]
    assert main(["prune", "--yes", "--runs-dir", str(tmp_path)]) == 0
    assert folders.listing(tmp_path) == runs
