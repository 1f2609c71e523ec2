"""The options that every command takes, and how its failures become exit codes."""

import errno
import functools
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from rcx import plugins
from rcx.cli import messages
from rcx.errors import ConfigError, RcxError
from rcx.store.folders import follow

log = logging.getLogger("rcx")


Device = StrEnum("Device", ["cpu", "cuda"])
Format = StrEnum("Format", ["png", "svg", "pdf"])
Markup = StrEnum("Markup", ["csv", "markdown", "latex"])


def option(metavar: str, text: str, *names: str, **limits: Any) -> Any:
    """An option that takes a value."""
    return typer.Option(*names, metavar=metavar, help=text, **limits)


def flag(name: str, text: str, *names: str) -> Any:
    return typer.Option(name, *names, help=text, show_default=False)


def _config_names(incomplete: str) -> list[str]:
    from rcx.config import bundled

    names = [*bundled(), *map(str, Path().glob("*.yaml"))]
    return [name for name in names if name.startswith(incomplete)]


ConfigName = Annotated[
    str,
    typer.Argument(
        metavar="CONFIG",
        help="A YAML file, a run, or a bundled config's name.",
        autocompletion=_config_names,
    ),
]
RunName = Annotated[
    str, typer.Argument(metavar="RUN", help="A run's or a sweep's folder, or its name in `rcx ls`.")
]
Words = list[str] | None
Pairs = Annotated[
    Words, typer.Argument(metavar="KEY=VALUE", help="Settings to change; a key is dotted or bare.")
]
Table = Annotated[Markup | None, typer.Option(help="Print the table in this form.")]
Show = Annotated[bool, flag("--show", "Open the figures in windows too.")]
Out = Annotated[
    Path | None,
    option("FILE", "The figure: by default a png in the runs folder.", "--output", "-o"),
]


@dataclass
class Invocation:
    """The options that every command takes, and what a run's folder records about the command."""

    context: typer.Context
    runs_dir: Annotated[Path, option("DIR", "Where run folders are kept.")] = Path("runs")
    json: Annotated[bool, flag("--json", "Print one JSON object.")] = False
    quiet: Annotated[bool, flag("--quiet", "No progress or notes.", "-q")] = False
    no_plots: Annotated[bool, flag("--no-plots", "Draw no figures.")] = False
    device: Annotated[Device | None, typer.Option(help="Where large work runs.")] = None
    plugin: Annotated[Words, option("FILE.py", "Import your own components; repeatable.")] = None

    def __post_init__(self) -> None:
        self.runs_dir, self.plots = self.runs_dir.expanduser(), not self.no_plots
        self.command, self.started = ["rcx", *self.context.obj], datetime.now()


_current: ContextVar[Invocation] = ContextVar("invocation")


def shared() -> Invocation:
    """The running command's shared options."""
    return _current.get()


def overrides(pairs: list[str] | None) -> dict[str, Any]:
    """KEY=VALUE words and --device, as overrides."""
    from rcx.config.text import parse_pairs

    device = shared().device
    return parse_pairs(pairs or []) | ({"device": device.value} if device else {})


def config_file(name: str) -> Path:
    """The file that CONFIG stands for. A run may go by its name in the runs folder."""
    from rcx.config.files import locate

    try:
        return locate(follow(name))
    except ConfigError:
        with suppress(ConfigError):
            return locate(follow(shared().runs_dir / name))
        raise


def figure_path(out: Path | None, name: str) -> Path:
    """Where a figure goes that belongs to no one run."""
    if out is not None and out.suffix[1:].lower() not in list(Format):
        raise ConfigError(f"--output: {out} must end in .png, .svg or .pdf")
    return out.expanduser() if out else shared().runs_dir / f"{name}.png"


def with_shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command with the shared options added, and its failures turned into exit codes."""
    extra = inspect.signature(Invocation).parameters

    @functools.wraps(command)
    def wrapper(**arguments: Any) -> None:
        invocation = Invocation(**{name: arguments.pop(name) for name in extra})
        _current.set(invocation)
        with messages.shown(invocation.quiet):
            try:
                plugins.import_files(invocation.plugin or ())
                command(**arguments)
            except BrokenPipeError:
                raise  # Typer ends quietly when the reader has gone
            except (RcxError, OSError, MemoryError) as error:
                log.error("%s", _explained(error))
                raise typer.Exit(getattr(error, "exit_code", 1)) from None
            except RuntimeError as error:
                if type(error).__name__ != "OutOfMemoryError":  # torch's, which is not imported
                    raise
                log.error("the GPU is out of memory: use fewer units, or --device cpu")
                raise typer.Exit(1) from None
            except KeyboardInterrupt:
                log.warning("Interrupted.")
                raise typer.Exit(130) from None

    own = inspect.signature(command, eval_str=True).parameters
    parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own.values(), *extra.values())]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    # \b keeps Typer from joining the lines of the examples.
    wrapper.__doc__ = (inspect.getdoc(command) or "").replace("\n\nExample", "\n\n\b\nExample")
    return wrapper


def _explained(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory: use fewer units or less data"
    if isinstance(error, OSError) and error.strerror:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        remedy = "free some space" if full else "check the path and its permissions"
        return f"{error.filename or 'a file'}: {error.strerror}: {remedy}"
    return str(error)
