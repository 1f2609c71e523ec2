from typing import ClassVar

from rcx.component import Component


class Reservoir(Component):
    family: ClassVar[str] = "reservoir"
