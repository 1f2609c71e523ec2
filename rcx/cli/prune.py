"""`rcx prune`."""

from typing import Annotated

import typer

from rcx.cli.options import shared


def prune(
    keep: Annotated[
        int, typer.Option(min=0, metavar="N", help="How many stay of each name and data file.")
    ] = 1,
    yes: Annotated[bool, typer.Option("--yes", help="Delete what is listed.")] = False,
) -> None:
    """List old runs, and with --yes delete them.

    `latest` always stays, as do unfinished sweeps and folders that you have renamed or linked to.

    Examples:
      rcx prune
      rcx prune --keep 7 --yes
    """
    from rcx.cli import output
    from rcx.store import folders, lineage

    old = lineage.outdated(shared().runs_dir, keep)
    size = sum(file.lstat().st_size for folder in old for file in folder.rglob("*"))
    if not shared().json:
        output.show(*map(str, old))
    for folder in old if yes else ():
        folders.remove(folder)
    what = f"{len(old):,} {'folder' if len(old) == 1 else 'folders'} ({size / 1e6:,.1f} MB)"
    said = f"Deleted {what}." if yes else f"Add --yes to delete {what}."
    output.present(
        {"runs": old, "bytes": size, "deleted": yes},
        said if old else f"There is nothing to prune in {shared().runs_dir}.",
    )
