"""How a function becomes a command: its flags, errors and exit code."""

import inspect as introspection
import signal
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import fields
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import typer

from .._core import VERSION, InputError
from . import flags
from .flags import Flag
from .output import Output, print_result, progress, show


class Exit(IntEnum):
    """1 is left to Python, for a failure that nobody foresaw."""

    QUIET = 0
    BAD_INPUT = 2
    ALARM = 3
    STALE = 4


class Outcome(NamedTuple):
    """What a command has to say."""

    text: str
    code: Exit
    once_printed: Callable[[], object] = lambda: None


Settings = dict[str, Any]
Command = Callable[[Settings, Output], tuple[str, Exit] | Outcome]

app = typer.Typer(
    help="Watch forecasts as outcomes arrive and learn where they are wrong, however often you look.",
    epilog="Exit codes: 0 quiet, 2 bad input, 3 alarm, 4 stale feed.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)

Panels = Mapping[str, Sequence[Flag]]

OUTPUT = {"Output": (*flags.WRITING, *flags.PRINTING)}


def panels_for(options: Collection[str]) -> Panels:
    """The flags for the tables and for these options, under the headings of the help."""
    by_heading = {
        "Columns, if they are not recognised": flags.KEYS,
        "Forecasts": (*flags.COMPARING, *flags.FORECASTS),
        "The test": (*flags.CONFIRMING, *flags.AUDITING, *flags.SETTLING, *flags.TESTING),
    }
    wanted = {heading: [flag for flag in own if flag.option in options] for heading, own in by_heading.items()}
    return {"Tables": (flags.CONFIG, *flags.TABLES), **wanted}


def command(panels: Panels, *, reads: bool = True) -> Callable[[Command], Command]:
    """Register a command with these flags. Typer learns them from a signature."""
    own = [flag for group in panels.values() for flag in group]

    def parameter(name: str, kind: Any, info: Any) -> introspection.Parameter:
        default, kind = (False, bool) if kind is bool else (None, kind | None)
        return introspection.Parameter(
            name, introspection.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info]
        )

    paths = typer.Argument(metavar="FILES", help="Parquet, CSV, Arrow or xlsx files, folders or globs.")
    parameters = [parameter(flags.DATA.name, flags.MANY, paths)] if reads else []
    for title, group in panels.items():
        for flag in group:
            style: Any = {"help": flag.help, "metavar": flag.metavar, "rich_help_panel": title, "show_default": False}
            parameters.append(parameter(flag.name, flag.type, typer.Option(flag.spelling, *flag.also, **style)))

    def register(function: Command) -> Command:
        def run(**given: Any) -> None:
            try:
                values = flags.values_of(own, given)
                settings = flags.settings(own, values)
                wanted = {one.name: settings.pop(one.name) for one in fields(Output) if one.name in settings}
                output = Output(**wanted, other_inputs=[values.get("reference"), values.get("repair")])
                with progress(always=output.progress):
                    outcome = Outcome(*function(settings, output))
                if print_result(outcome.text, output):
                    outcome.once_printed()
            except InputError as error:
                show(f"error: {flags.in_terms_of_flags(str(error))}", error=True)
                raise typer.Exit(Exit.BAD_INPUT) from None
            raise typer.Exit(outcome.code)

        vars(run)["__signature__"] = introspection.Signature(parameters)
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        app.command(function.__name__, help=function.__doc__)(run)
        return function

    return register


def tables_in(settings: Settings, *, may_be_empty: bool = False) -> list[Any]:
    """Take the three tables out of the settings."""
    paths, *others = (settings.pop(name, None) for name in ("forecasts", "actuals", "context"))
    if not paths and not may_be_empty:
        raise InputError("name the files to read, or give `forecasts` in a --config file")
    return [paths[0] if paths and len(paths) == 1 else paths or None, *others]


@app.callback(invoke_without_command=True)
def _version(version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False) -> None:
    if version:
        show(f"sidebet {VERSION}")
        raise typer.Exit


def _leave(number: int, frame: object) -> None:
    """Unwind, so that temporary files are deleted."""
    raise SystemExit(128 + number)


def main() -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, _leave)
    app(prog_name="sidebet")
