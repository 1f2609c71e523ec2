"""`rcx run`."""

import logging
from typing import Annotated

from rcx.cli.options import ConfigName, Pairs, config_file, option, overrides, shared
from rcx.cli.output import finish
from rcx.store import folders

Seeds = Annotated[int, option("N", "Add medians and spreads over N reservoirs.", min=1, max=10_000)]


def run(config: ConfigName, pairs: Pairs = None, seeds: Seeds = 1) -> None:
    """Run one experiment, into a new run folder.

    Examples:
      rcx run sine_online
      rcx run sine_online leak_rate=0.3 readout.ridge=1e-4
      rcx run lorenz --seeds 10 --json
    """
    from rcx.config import load

    settings = load(file := config_file(config), overrides(pairs))

    from rcx import api

    folders.require_writable(shared().runs_dir)
    logging.getLogger("rcx").debug("Running %s.", " ".join(shared().command))
    finish(api.run(settings, seeds=seeds), folders.title(file))
