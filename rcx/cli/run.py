"""`rcx run`."""

import logging
from typing import Annotated

import typer

from rcx.cli.options import ConfigName, Pairs, config_file, overrides, shared

log = logging.getLogger("rcx")


def run(
    config: ConfigName,
    pairs: Pairs = None,
    seeds: Annotated[
        int,
        typer.Option(
            min=1,
            max=10_000,
            metavar="N",
            help="Add each metric's median and spread over N reservoirs.",
        ),
    ] = 1,
) -> None:
    """Run one experiment, into a new run folder.

    Examples:
      rcx run sine_online
      rcx run sine_online leak_rate=0.3 readout.ridge=1e-4
      rcx run lorenz --seeds 10 --json
    """
    from rcx.config import load

    settings = load(file := config_file(config), overrides(pairs))

    from rcx import api
    from rcx.cli.output import finish
    from rcx.store import folders

    folders.require_writable(shared().runs_dir)
    log.debug("Running %s.", " ".join(shared().command))
    finish(api.run(settings, seeds=seeds), folders.title(file))
