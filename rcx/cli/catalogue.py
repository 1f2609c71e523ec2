"""`rcx list` and `rcx schema`: what there is to choose from."""

import shutil
import textwrap
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any

import typer

from rcx.cli.options import shared
from rcx.cli.output import show_json
from rcx.errors import ConfigError


def list_all(
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME", help="A kind or a block, to have its keys explained."),
    ] = None,
) -> None:
    """List bundled configs, and components with their keys.

    Examples:
      rcx list
      rcx list esn
      rcx list readout --json
    """
    from rcx.component import PACKAGES, kinds, suggest
    from rcx.config import bundled
    from rcx.config.reference import keys, summary
    from rcx.tasks.split import Split

    families: dict[str, dict[str, Any]] = {family: kinds(family) for family in PACKAGES}
    families["split"] = {"split": Split}
    chosen = {
        family: {kind: block for kind, block in blocks.items() if name in (None, family, kind)}
        for family, blocks in families.items()
    }
    if name and not any(chosen.values()):
        names = [*families, *(kind for blocks in families.values() for kind in blocks)]
        raise ConfigError(f"{name} is no kind or block.{suggest(name, names)} `rcx list` shows all")
    configs = {} if name else {config: _headline(path) for config, path in bundled().items()}
    if shared().json:
        described = {
            family: {kind: [key._asdict() for key in keys(block)] for kind, block in blocks.items()}
            for family, blocks in chosen.items()
        }
        show_json({"configs": configs} | described)
        return
    if configs:
        print("Bundled configs")
    longest = max(map(len, configs), default=0)
    for config, headline in configs.items():
        _wrapped(f"{config:<{longest}}  {headline}", 2, longest + 4)
    for family, blocks in chosen.items():
        for kind, block in blocks.items():
            print(f"\n{family}: {kind}" if kind != family else f"\n{family}")
            _wrapped(summary(block), 2, 2)
            if name:
                for key in keys(block):
                    _wrapped(f"{key.name}={key.default}  ({key.values})", 4, 8)
                    _wrapped(key.description, 8, 8)
            else:
                pairs = (f"{key.name}={key.default.replace(' ', '')}" for key in keys(block))
                _wrapped("  ".join(pairs), 4, 4)


def _headline(path: Path) -> str:
    """The first sentence of a config's opening comment."""
    lines = takewhile(lambda line: line.startswith("#"), path.read_text("utf-8").splitlines())
    return " ".join(line.lstrip("# ") for line in lines).split(". ")[0].rstrip(".")


def _wrapped(text: str, first: int, rest: int) -> None:
    width = min(100, shutil.get_terminal_size().columns - 1)
    print(textwrap.fill(text, width, initial_indent=" " * first, subsequent_indent=" " * rest))


def schema() -> None:
    """Print a JSON schema of config files, for editors.

    Examples:
      rcx schema > rcx.schema.json
    """
    from rcx.config.reference import json_schema

    show_json(json_schema())
