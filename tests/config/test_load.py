import json
import logging
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rcx.component import PACKAGES, kinds
from rcx.config import bundled, load
from rcx.config.text import dump, parse_pairs
from rcx.errors import RcxError

SINE = {"data": {"kind": "sine"}}
ONLINE = SINE | {"readout": {"kind": "bayesian", "forgetting": 0.9}, "phases": ["train", "online"]}


def refused(message):
    return pytest.raises(RcxError, match=message)


def written(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "c.yaml").write_text(text, encoding="utf-8")
    return folder / "c.yaml"


def test_missing_blocks_take_their_defaults():
    config = load(SINE)
    assert [config.task.kind, config.reservoir.kind, config.readout.kind] == [
        "forecast",
        "esn",
        "ridge",
    ]
    assert config.phases == ("train", "open_loop", "closed_loop")
    assert load({"data": "mnist"}).phases == ("train", "test")


def test_a_config_knows_what_was_stated():
    config = load(SINE, {"units": 30}).override({"seed": 1})
    assert "reservoir" not in config.model_fields_set
    assert config.reservoir.model_fields_set == {"units"}
    assert "reservoir" in load(SINE | {"reservoir": {}}, {"seed": 1}).model_fields_set
    assert "reservoir" in config.override({"reservoir.kind": "deep"}).model_fields_set


@pytest.mark.parametrize("name", bundled())
def test_bundled_configs_repeat_from_their_settings(name, tmp_path):
    config = load(name)
    assert load(written(tmp_path, dump(config.to_dict()))).to_dict() == config.to_dict()
    assert pickle.loads(pickle.dumps(config)).override({}).to_dict() == config.to_dict()


@pytest.mark.parametrize(
    ("bare", "dotted"),
    [
        ("seed", "seed"),
        ("noise", "reservoir.noise"),
        ("lead", "task.lead"),
        ("train", "split.train"),
        ("periods", "data.periods"),
        ("data.noise", "data.noise"),
    ],
)
def test_bare_keys(bare, dotted):
    assert load(SINE).dotted(bare) == dotted


@pytest.mark.parametrize(
    ("pair", "message"),
    [
        ("leak_rte=0.3", r"Did you mean leak_rate\?"),
        ("reservoir.ridge=1", "belongs in another block: readout.ridge"),
        ("learning_rate=0.1", "needs readout.kind=lms"),
        ("kind=esn", "one of data.kind, task.kind, reservoir.kind, readout.kind"),
        ("reservoir.kind=ens", "kinds are .*esn"),
        ("reservoir=ESN", r"Did you mean esn\?"),
        ("train='0.5'", "Leave out the quotes"),
        ("leak_rate=0", "^reservoir.leak_rate: should be greater than 0, not 0"),
        ("seed=1:10", "^seed: should be an integer, not '1:10'.*rcx sweep"),
        ("leak_rate=0.1,0.9", "rcx sweep"),
        ("units=true", "not a switch"),
        ("units=2.5", "should be an integer"),
        ("ridge=nan", "finite number or 'auto'"),
        ("activation=tahn", r"Did you mean tanh\?"),
        ("phases=closed_loop", r"write \[train, closed_loop\]"),
        ("phases=train,test", "has no phase test"),
        ("phases=train,onlin", r"^phases.1: .*Did you mean online\?"),
        ("task.kind=classify", "sine data suits"),
        ("forgetting=0.9", "^readout.forgetting: it has no effect"),
        ("units.0=1", "single value"),
        ("auto=units", "no such key"),
    ],
)
def test_bad_overrides(pair, message):
    with refused(message):
        load(SINE, parse_pairs([pair]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: sine\nreservoir:\n  units: 0", r"c.yaml, line 3: reservoir.units: should be"),
        ("data: sine\nreservoir:\n  unit: 9", r"line 3: reservoir.unit: .*mean units\?"),
        ("data: sine\nleak_rate: 0.3", "line 2: .*reservoir.leak_rate"),
        ("data: sine\nreservoir.units: 30", "line 2: .*under `reservoir:`"),
        ("data: sine\nreadout:\n  forgetting: 0.9", "line 3: .*no effect"),
        ("data: sine\nreservoir: [1]", "line 2: reservoir: should be a block"),
        ("data: sine\nreservoir:\n  kind: deep\n  layers:\n  - {units: 0}", "layers.0.units: "),
        ("dta: sine", r"line 1: .*mean data\?"),
        ("horizon: 7", "line 1: .*another block: task.horizon"),
        ("data: sales.csv", "line 1: .*rcx init"),
        ("seed: 1", "data.kind: this key is required"),
        ("data: {kind: table}", "data.path: this key is required"),
        ("day,sales\n1,2", "rcx init"),
        ("", "holds no settings"),
    ],
)
@pytest.mark.parametrize("overrides", [{}, {"seed": 1}])
def test_bad_files(text, message, overrides, tmp_path):
    with refused(message):
        load(written(tmp_path, text), overrides)


def test_phases_need_no_brackets_and_an_empty_kind_is_the_default(tmp_path):
    config = load(written(tmp_path, "data: sine\nreadout: {kind: }\nphases: train, online"))
    assert (config.readout.kind, config.phases) == ("ridge", ("train", "online"))


def test_a_data_file_is_pointed_to_init(tmp_path):
    (tmp_path / "my sales.csv").write_text('"day","sales"\n1,2')
    with refused("rcx init '.*my sales.csv'"):
        load(tmp_path / "my sales.csv")


def test_an_override_can_mend_a_file(tmp_path):
    path = written(tmp_path, "data: sine\nreadout: {forgetting: 0.9}")
    assert load(path, {"phases": "train,online"}).readout.forgetting == 0.9


def test_paths_follow_the_file_or_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = "data: {kind: mnist, root: 2020}\nreservoir: {kind: deep, layers: [{weights: w.npz}]}"
    written(tmp_path / "configs", text)
    found = load("configs/c.yaml").to_dict()
    assert Path(found["data"]["root"]) == tmp_path / "configs" / "2020"
    assert Path(found["reservoir"]["layers"][0]["weights"]) == tmp_path / "configs" / "w.npz"
    assert load("configs/c.yaml", {"root": "here"}).data.root == tmp_path / "here"


def test_inherited_keys_that_no_longer_apply_are_dropped(caplog):
    caplog.set_level(logging.INFO, "rcx")
    frozen = load(ONLINE, {"phases": ["train", "closed_loop"]})
    assert "forgetting" not in frozen.to_dict()["readout"]
    assert "readout.forgetting" in caplog.text
    assert load(ONLINE, {"learning_rate": 0.1, "readout": "lms"}).readout.learning_rate == 0.1
    digits = load(load(SINE).to_dict(), {"data.kind": "mnist"})
    assert (digits.task.kind, digits.phases) == ("classify", ("train", "test"))
    assert "data.periods" in caplog.text


def test_an_idle_key_may_state_its_default():
    assert load(SINE, {"forgetting": 1}).to_dict() == load(SINE).to_dict()


def test_auto_keys_wait_for_a_choice():
    config = load(SINE | {"reservoir": {"units": "auto"}}, {"washout": "auto", "ridge": "auto"})
    assert set(config.auto) == {"reservoir.units", "task.washout"}
    assert set(load(config.to_dict()).auto) == set(config.auto)
    chosen = config.override({"units": np.int64(7)})
    assert (chosen.auto, chosen.reservoir.units) == (("task.washout",), 7)


def test_lists_are_indexed_and_the_original_is_untouched():
    deep = load(SINE, {"reservoir.kind": "deep", "layers.1.units": 7})
    assert deep.override({"reservoir.layers.1.units": 9}).reservoir.layers == ({}, {"units": 9})
    assert deep.reservoir.layers == ({}, {"units": 7})
    with refused("from 0 to 1"):
        deep.override({"layers.2.units": 9})


def test_an_override_reaches_every_member_of_an_ensemble():
    config = load(SINE | {"ensemble": [{"units": 10, "density": 0.5}, {"leak_rate": 0.1}]})
    assert config.override({"units": 5, "topology": "ring"}).ensemble == (
        {},
        {"reservoir.leak_rate": 0.1},
    )
    assert config.override({"ensemble.1.leak_rate": 0.7}).ensemble[1] == {
        "reservoir.leak_rate": 0.7
    }
    with refused("ensemble.0.reservoir.units: should be"):
        load(SINE | {"ensemble": [{"units": 0}]})
    with refused("all members share"):
        load(SINE | {"ensemble": [{"periods": 3}]})


blocks = [block for family in PACKAGES for block in kinds(family).values()]
NAMES = sorted({key for block in blocks for key in block.model_fields})
PARTS = [*PACKAGES, "split", "phases", "ensemble", "sweep", "kind", "layers", "train", "0", "", "x"]
keys = st.lists(st.sampled_from(PARTS) | st.sampled_from(NAMES), min_size=1, max_size=3)
ODD = [
    "0",
    "1",
    "-1",
    "0.5",
    "1e400",
    "9" * 5000,
    "auto",
    "null",
    "true",
    "[]",
    "{}",
    "[[1]]",
    "~x",
]
ODD += ["[{}]", "[{x: 1}]", "{kind: []}", "{kind: deep}", "a,b", "\0", "[{ensemble: [{}]}]"]
values = st.sampled_from(ODD) | st.sampled_from([block.kind for block in blocks]) | st.text()


@settings(max_examples=500)
@given(st.lists(st.tuples(keys.map(".".join), values).map("=".join), min_size=1, max_size=2))
def test_any_override_gives_a_clear_error_or_a_config_that_repeats(pairs):
    try:
        config = load(ONLINE, parse_pairs(pairs))
    except RcxError as error:
        assert error.exit_code == 2
    else:
        assert load(config.to_dict()).to_dict() == config.to_dict()


def test_an_idle_key_in_a_layer_is_refused():
    tree = {"data": "sine", "reservoir": {"kind": "deep", "layers": [{"density": 0.3}, {}]}}
    assert load(tree, {"reservoir.layers.1.topology": "ring"})
    for key in ("topology", "reservoir.layers.0.topology"):
        with pytest.raises(RcxError, match=r"layers\.0\.density: it has no effect"):
            load(tree, {key: "ring"})


def test_a_component_shows_its_own_keys_and_wants_them_named():
    esn = kinds("reservoir")["esn"]
    assert repr(esn(units=20, noise=0)) == "ESN(units=20)"
    with pytest.raises(TypeError, match=r"name each argument of ESN: .*units="):
        esn(20)


def test_a_config_can_be_written_by_a_process_that_only_unpickled_it():
    """As a spawned worker does: no class there has validated anything yet."""
    config = load("narma10", {"reservoir.kind": "euler"})
    program = "import json, pickle, sys; print(json.dumps(pickle.load(sys.stdin.buffer).to_dict()))"
    written = subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(config))
    assert json.loads(written) == config.to_dict()
