"""The `ungrid` command. It parses and prints; the work is done in the layers below."""

import pkgutil
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from ungrid.cli import commands
from ungrid.cli.output import handling_errors

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ungrid {version('ungrid')}")
        raise typer.Exit


@app.callback()
def _ungrid(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Which forecaster is really better on irregularly sampled data."""


for _module in pkgutil.iter_modules(commands.__path__):
    _command = import_module(f"{commands.__name__}.{_module.name}").command
    app.command(_module.name)(handling_errors(_command))


def main() -> None:
    """Run the command line."""
    app(prog_name="ungrid")
