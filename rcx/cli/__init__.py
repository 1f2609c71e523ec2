"""The command line: a thin layer that parses, calls, and prints.

A command's module imports what it works with inside the command, so that help is quick.
"""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import rcx
from rcx.cli.options import with_shared_options

# Each command's module and function, in the order of the help.
COMMANDS = {
    "run": "run.run",
    "sweep": "sweep.sweep",
    "plot": "plot.plot",
    "init": "init.init",
    "predict": "reuse.predict",
    "update": "reuse.update",
    "ls": "look.ls",
    "show": "look.show",
    "compare": "look.compare",
    "prune": "look.prune",
    "inspect": "inspect.inspect",
    "list": "catalogue.list_all",
    "schema": "catalogue.schema",
}
_TAKE_VALUES = ("--runs-dir", "--plugin", "-o", "--target")
_SETTINGS = "A setting takes no dashes: write it as KEY=VALUE, such as seed=3."


def _print_version(asked: bool) -> None:
    if asked:
        print(f"rcx {rcx.__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Run reservoir computing experiments.

    \b
    Examples:
      rcx run sine_online
      rcx sweep leak_rate=0.1:0.9
      rcx plot runs/latest
      rcx init sales.csv --target Sales --horizon 12 -o sales.yaml

    Every command takes --runs-dir DIR, --json, --quiet, --no-plots, --device cpu|cuda and
    --plugin FILE.py, before or after its name. `rcx COMMAND --help` says more.
    """


class _Command(TyperCommand):
    """Answers `--seed 3` with the way to write a setting."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:  # its class is Click's or Typer's, by the version
            takes_settings = any("KEY=" in (each.metavar or "") for each in self.params)
            if takes_settings and type(error).__name__ == "NoSuchOption":
                ctx.fail(f"{error.format_message()}\n{_SETTINGS}")  # type: ignore[attr-defined]
            raise


def application(names: list[str]) -> typer.Typer:
    """The Typer app with the named commands."""
    app = typer.Typer(
        no_args_is_help=True,
        rich_markup_mode=None,  # plain help reads the same in a pipe, and starts faster
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_root)
    for name in names:
        module, _, function = f"rcx.cli.{COMMANDS[name]}".rpartition(".")
        command = with_shared_options(getattr(import_module(module), function))
        app.command(name, cls=_Command)(command)
    return app


def _command_first(words: list[str]) -> list[str]:
    """The words with the command's name moved before any options, which are all its own."""
    if words and words[0].startswith("-") and not words[0].endswith(("-completion", "--version")):
        for index, word in enumerate(words):
            if word in COMMANDS and words[index - 1] not in _TAKE_VALUES:
                return [word, *words[:index], *words[index + 1 :]]
    return words


def _exit_on_dropped_interrupt(ignored: Any) -> None:
    """Python drops a Ctrl-C that lands in a callback, as Numba's compiler has, which then fails.

    Ending at once is safe: all that is stored survives a kill.
    """
    if ignored.exc_type is KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr, flush=True)
        os._exit(130)
    sys.__unraisablehook__(ignored)


def main(argv: list[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    if argv is None:
        # Imports make many objects and no garbage: searching them would slow start and exit.
        gc.set_threshold(500_000)
        # OpenBLAS's idle threads spin for 2^28 cycles, on cores that kernels and workers need.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
        # Results in a pipe are UTF-8 like those in files, whatever the system's code page.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
        sys.unraisablehook = _exit_on_dropped_interrupt
    words = _command_first(sys.argv[1:] if argv is None else argv)
    names = words[:1] if words and words[0] in COMMANDS else list(COMMANDS)
    try:
        application(names)(words, prog_name="rcx", obj=words)
    except SystemExit as end:
        return int(end.code or 0)
    except KeyboardInterrupt:
        return 130
    finally:
        if argv is None:
            gc.freeze()
    return 0
