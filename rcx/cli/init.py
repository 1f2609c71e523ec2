"""`rcx init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from rcx.cli.options import Pairs, overrides

Columns = list[str] | None


def init(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A table, sequences, or a folder.")],
    pairs: Pairs = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="CONFIG", help="By default FILE's name with .yaml."),
    ] = None,
    target: Annotated[
        Columns, typer.Option(metavar="A,B", help="The columns to predict, or that of the labels.")
    ] = None,
    inputs: Annotated[Columns, typer.Option(metavar="A,B", help="Columns that help.")] = None,
    horizon: Annotated[int | None, typer.Option(metavar="N", help="Steps to forecast.")] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A file or folder to test on.")
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(metavar="KIND", help="What to learn."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite CONFIG.")] = False,
) -> None:
    """Look at your data, and write a short config for it.

    --task is forecast, regress, classify, label, detect or a plug-in's; by default, what suits.

    Examples:
      rcx init sales.csv --target Sales --horizon 12 -o sales.yaml
      rcx init rig.csv --task regress --inputs valve --target level -o rig.yaml
      rcx init X_TRAIN.ts --test X_TEST.ts -o x.yaml
      rcx init digits/train --test digits/test -o digits.yaml
      rcx init sensor.csv --task detect -o sensor.yaml
      rcx init shops.csv id=shop missing=skip -o shops.yaml
    """
    from rcx.cli.output import present
    from rcx.config import starter
    from rcx.store.files import write_text

    output = (output or Path(f"{file.stem or file.resolve().name}.yaml")).expanduser()
    starter.check_output(output, [file, test], force)
    typed = overrides(pairs)
    config, found = starter.propose(file, typed, task, target or [], inputs or [], horizon, test)
    output.parent.mkdir(parents=True, exist_ok=True)
    write_text(output, starter.commented(config, output))
    kind, width = config.task.kind, max(map(len, found))
    present(
        {"config": output, "task": kind, "found": found},
        str(file),
        *(f"  {heading:<{width}}  {fact}" for heading, fact in found.items()),
        f"Wrote {output}, to {kind}. Next: rcx run {shlex.quote(str(output))}",
    )
