"""Components: frozen descriptions whose fields are their config keys, registered by kind."""

import difflib
import pkgutil
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, model_serializer

from rcx import plugins
from rcx.errors import SettingError

PACKAGES = {
    "data": "rcx.data",
    "task": "rcx.tasks",
    "reservoir": "rcx.reservoirs",
    "readout": "rcx.readouts",
}
_registered: dict[str, dict[str, type["Component"]]] = {family: {} for family in PACKAGES}


class Settings(BaseModel):
    """A block of config keys. Unknown keys are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __setstate__(self, state: dict[Any, Any]) -> None:
        type(self).model_rebuild()  # deferred until a first validation, which unpickling skips
        super().__setstate__(state)

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some keys changed."""
        return type(self)(**{key: getattr(self, key) for key in self.model_fields_set} | changes)

    def idle_keys(self) -> dict[str, str]:
        """The keys that can have no effect, given the others here, each with the reason."""
        return {}


class Component(Settings):
    """A data source, task, reservoir or readout. A subclass that sets `kind` is registered.

    Every module of a family's package is imported to check a config, so it imports slow
    libraries (Numba, SciPy, pandas) inside its functions.
    """

    family: ClassVar[str]
    kind: ClassVar[str]

    def __new__(cls, *unnamed: Any, **keys: Any) -> Self:
        if unnamed:
            names = ", ".join(f"{key}=" for key in cls.model_fields)
            raise TypeError(f"name each argument of {cls.__name__}: {names}")
        return super().__new__(cls)

    def __repr_args__(self) -> Iterable[tuple[str, Any]]:
        """Only the keys that are not at their defaults."""
        fields = type(self).model_fields
        return [(key, value) for key, value in self if value != fields[key].default]

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        if "kind" in vars(cls):
            _registered[cls.family][vars(cls).get("listed_as", cls.kind)] = cls

    @model_serializer(mode="wrap")
    def _with_kind(self, serialize: Any) -> dict[str, Any]:
        idle = self.idle_keys()
        return {"kind": self.kind} | {k: v for k, v in serialize(self).items() if k not in idle}


@cache
def _import_own(family: str, until: str | None = None) -> None:
    """Import the family's modules, and stop once the kind `until` is registered."""
    package = import_module(PACKAGES[family])
    names = (module.name for module in pkgutil.iter_modules(package.__path__))
    for name in sorted(names, key=lambda name: name != until):  # most kinds name their module
        if until in _registered[family]:
            return
        import_module(f"{package.__name__}.{name}")


def kinds(family: str) -> dict[str, type[Component]]:
    """Every component of a family, those of plug-ins included."""
    _import_own(family)
    plugins.import_all()
    return dict(sorted(_registered[family].items()))


def registered() -> list[type[Component]]:
    """The components that are defined so far. It imports nothing."""
    return [each for family in _registered.values() for each in family.values()]


def lookup(family: str, kind: str) -> type[Component]:
    """The component registered as `kind`. It imports no more than it must, to start quickly."""
    if kind not in (found := _registered[family]):
        _import_own(family, until=kind)
    if kind not in found and kind not in (known := kinds(family)):
        raise SettingError(
            f"{family}.kind",
            f"{kind!r} is unknown.{suggest(kind, known)} The kinds are {', '.join(known)}. "
            "For one of your own, add --plugin FILE.py",
        )
    return found[kind]


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to a mistyped word, or nothing."""
    spelt = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.casefold(), spelt, n=1)
    return f" Did you mean {spelt[nearest[0]]}?" if nearest else ""
