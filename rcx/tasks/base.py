"""What every task has."""

from typing import ClassVar, Literal

from rcx.component import Component

Phase = Literal["train", "open_loop", "closed_loop", "online", "test"]


class Task(Component):
    """What is learnt from the data, and how it is tested."""

    family: ClassVar[str] = "task"
    phases: ClassVar[tuple[Phase, ...]]  # those that it can run
    default_phases: ClassVar[tuple[Phase, ...]]
