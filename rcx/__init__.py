"""Reservoir computing: a fixed random network makes features, and a linear readout learns."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rcx.api import load as load
    from rcx.api import run as run
    from rcx.api import sweep as sweep
    from rcx.errors import RcxError as RcxError
    from rcx.models.climate import climate as climate
    from rcx.models.facades.classifier import Classifier as Classifier
    from rcx.models.facades.ensemble import Ensemble as Ensemble
    from rcx.models.facades.model import Model as Model
    from rcx.network.activations import activation as activation
    from rcx.readouts.bayesian import RLS as RLS
    from rcx.readouts.bayesian import Bayesian as Bayesian
    from rcx.readouts.bayesian import Ridge as Ridge
    from rcx.readouts.lms import LMS as LMS
    from rcx.reservoirs.cell import Cell as Cell
    from rcx.reservoirs.delay_node import DelayNode as DelayNode
    from rcx.reservoirs.es2n import ES2N as ES2N
    from rcx.reservoirs.esn import ESN as ESN
    from rcx.reservoirs.euler import Euler as Euler
    from rcx.reservoirs.identity import Identity as Identity
    from rcx.reservoirs.layered import Deep as Deep
    from rcx.reservoirs.layered import Parallel as Parallel
    from rcx.reservoirs.local import Local as Local
    from rcx.reservoirs.ngrc import NGRC as NGRC
    from rcx.reservoirs.spiking import Spiking as Spiking

__version__ = "0.2.0"

# Imported on first use, so that `rcx --help` does not wait for Numba.
_HOMES = {
    "run": "api",
    "sweep": "api",
    "load": "api",
    "RcxError": "errors",
    "Model": "models.facades.model",
    "Classifier": "models.facades.classifier",
    "Ensemble": "models.facades.ensemble",
    "ESN": "reservoirs.esn",
    "Deep": "reservoirs.layered",
    "Parallel": "reservoirs.layered",
    "Local": "reservoirs.local",
    "NGRC": "reservoirs.ngrc",
    "climate": "models.climate",
    "Euler": "reservoirs.euler",
    "ES2N": "reservoirs.es2n",
    "Spiking": "reservoirs.spiking",
    "DelayNode": "reservoirs.delay_node",
    "Identity": "reservoirs.identity",
    "Cell": "reservoirs.cell",
    "activation": "network.activations",
    "Ridge": "readouts.bayesian",
    "Bayesian": "readouts.bayesian",
    "RLS": "readouts.bayesian",
    "LMS": "readouts.lms",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rcx' has no attribute {name!r}")
    return getattr(import_module(f"rcx.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
