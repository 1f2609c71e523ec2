"""`rcx run`."""

import logging
import re
from typing import Annotated

import typer

from rcx.cli.options import ConfigName, Pairs, load_config, shared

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
      rcx run configs/sine_online.yaml leak_rate=0.3 readout.ridge=1e-4
      rcx run lorenz --seeds 10 --json
    """
    settings = load_config(config, pairs)

    from rcx import api
    from rcx.cli.output import finish
    from rcx.store.folders import require_writable

    require_writable(shared().runs_dir)
    log.debug("Running %s.", " ".join(shared().command))
    finish(api.run(settings, seeds=seeds), run_name(config))


def run_name(config: str) -> str:
    """What a folder is called after its date: the config's name, or that of the run it repeats."""
    from rcx.config.files import locate
    from rcx.store.folders import follow

    path = locate(follow(config))
    dated = re.fullmatch(r"[\d-]{10}T[\d-]{8}_(.+?)(-\d+)?", path.absolute().parent.name)
    return dated[1] if dated else path.stem
