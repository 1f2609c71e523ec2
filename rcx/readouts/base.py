from typing import ClassVar

from rcx.component import Component


class Readout(Component):
    family: ClassVar[str] = "readout"
