import json
import re
from pathlib import Path

from rcx._runtime import limits
from rcx.cli import main
from rcx.component import PACKAGES, kinds
from rcx.config import bundled, reference
from rcx.config.schema import Config

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_is_current():
    tables = (DOCS / "config.md").read_text(encoding="utf-8").partition(reference.MARK)[2]
    current = tables == reference.markdown()
    assert current, "run: python -m rcx.config.reference docs/config.md"


def test_the_page_explains_the_top_level_keys_which_list_does_not_print():
    page = (DOCS / "config.md").read_text(encoding="utf-8")
    assert {key for key in Config.model_fields if f"`{key}`" not in page} == set()


def test_every_key_is_described():
    blocks = [block for family in PACKAGES for block in kinds(family).values()]
    assert [(b.kind, k.name) for b in blocks for k in reference.keys(b) if not k.description] == []


def test_every_limit_is_stated():
    section = (DOCS / "runs.md").read_text(encoding="utf-8").partition("## Limits")[2]
    stated = re.findall(r"\| ([\d,]+) \|", section)
    actual = [
        f"{value:,}" for name, value in vars(limits).items() if re.fullmatch("[A-Z][A-Z_]+", name)
    ]
    assert sorted(stated) == sorted(actual)


def test_the_schema_has_every_kind_and_no_loose_reference(capsys):
    assert main(["schema"]) == 0
    text = capsys.readouterr().out
    schema = json.loads(text)
    assert set(re.findall(r'"#/\$defs/(.*)"', text)) <= set(schema["$defs"])
    for family in PACKAGES:
        *choices, _ = schema["properties"][family]["anyOf"]
        for choice, block in zip(choices, kinds(family).values(), strict=True):
            keys = schema["$defs"][choice["$ref"].rpartition("/")[2]]["properties"]
            own = {name for name, field in block.model_fields.items() if not field.exclude}
            assert (keys["kind"]["const"], set(keys)) == (block.kind, {"kind", *own})
    assert {"const": "auto"} in schema["$defs"]["ESN"]["properties"]["units"]["anyOf"]


def test_list_shows_configs_keys_and_defaults(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert main(["list"]) == 0
    text = capsys.readouterr().out
    assert all(word in text for word in (*bundled(), "reservoir: esn", "ridge=auto"))
    assert max(map(len, text.splitlines())) <= 80
    assert main(["list", "esn", "--json"]) == 0
    assert "units" in [
        key["name"] for key in json.loads(capsys.readouterr().out)["reservoir"]["esn"]
    ]
    assert main(["list", "ens"]) == 2
