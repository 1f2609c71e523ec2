"""The one value that every reservoir is lowered to."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from rcx.network.layers import Layer as Layer
from rcx.network.structure import Structure

if TYPE_CHECKING:
    from rcx.network.kernels.sequence import Wiring


class Network(Structure):
    """A `Structure` that keeps its weights laid out for the kernels, once it has been stepped."""

    @cached_property
    def wiring(self) -> "Wiring":
        from rcx.network.wiring import wire

        return wire(self)

    def __getstate__(self) -> dict[str, Any]:
        return vars(replace(self))  # without the wiring, which holds this process's addresses
