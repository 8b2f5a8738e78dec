"""The commands, and their exit codes."""

import inspect as introspection
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from .. import _audit, _confirm, _inspect, simulate
from .._core import VERSION, InputError
from .._read.files import files_behind
from .._results import Result
from . import flags
from .flags import Flag
from .output import Output, as_json, progress, show


class Exit(IntEnum):
    """1 is left to Python, for a failure that nobody foresaw."""

    QUIET = 0
    BAD_INPUT = 2
    ALARM = 3


Settings = dict[str, Any]
Command = Callable[[Settings, Output], tuple[str, Exit]]

app = typer.Typer(
    help="Watch forecasts as outcomes arrive and learn where they are wrong, however often you look.",
    epilog="Exit codes: 0 nothing flagged, 2 bad input, 3 some series flagged.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)

_READING = {"Tables": (flags.CONFIG, *flags.TABLES), "Columns, if they are not recognised": flags.KEYS}
_AUDIT = {**_READING, "Forecasts": flags.FORECASTS, "The test": (*flags.AUDITING, *flags.TESTING)}
_CONFIRM = {**_READING, "The test": (*flags.CONFIRMING, *flags.TESTING)}
_OUTPUT = {"Output": (*flags.WRITING, *flags.PRINTING)}


def _command(panels: Mapping[str, Sequence[Flag]], *, reads: bool = True) -> Callable[[Command], Command]:
    """Register a command with these flags. Typer learns them from a signature."""
    own = [flag for group in panels.values() for flag in group]

    def parameter(name: str, kind: Any, info: Any) -> introspection.Parameter:
        default, kind = (False, bool) if kind is bool else (None, kind | None)
        return introspection.Parameter(
            name, introspection.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info]
        )

    paths = typer.Argument(metavar="FILES", help="Parquet, CSV, Arrow or xlsx files, folders or globs.")
    parameters = [parameter(flags.DATA.name, flags.MANY, paths)] * reads
    for title, group in panels.items():
        for flag in group:
            style: Any = {"help": flag.help, "metavar": flag.metavar, "rich_help_panel": title, "show_default": False}
            parameters.append(parameter(flag.name, flag.type, typer.Option(flag.spelling, *flag.also, **style)))

    def register(command: Command) -> Command:
        def run(**given: Any) -> None:
            try:
                settings = flags.settings(own, given, [flag for flag in flags.WRITING if flag not in own])
                output = Output(**{one.name: settings.pop(one.name) for one in fields(Output) if one.name in settings})
                with progress(always=output.progress):
                    text, code = command(settings, output)
            except InputError as error:
                show(f"error: {flags.in_terms_of_flags(str(error))}", error=True)
                raise typer.Exit(Exit.BAD_INPUT) from None
            try:
                show(text, is_data=output.format != "text")
            except BrokenPipeError:  # Such as `| head`. The exit code still tells the result.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            raise typer.Exit(code)

        vars(run)["__signature__"] = introspection.Signature(parameters)
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        app.command(command.__name__, help=command.__doc__)(run)
        return command

    return register


def _tables(settings: Settings, output: Output, result: type[Result[Any, Any]]) -> list[Any]:
    """Take the three tables out of the settings, once it is known that the output can be written."""
    data, *others = (settings.pop(name, None) for name in ("forecasts", "actuals", "context"))
    if not data:
        raise InputError("name the files to read, or give `forecasts` in a --config file")
    paths = list(data)
    inputs: list[Path] = [file for path in (*paths, *others) if path is not None for file in files_behind(path)]
    output.check(result.TABLES, inputs)
    return [paths[0] if len(paths) == 1 else paths, *others]


def _told(result: Result[Any, Any], output: Output) -> tuple[str, Exit]:
    text = output.write(result)
    is_alarm = any(part.flagged.any() for part in result._parts)
    return text, Exit.ALARM if is_alarm else Exit.QUIET


@_command(_AUDIT | _OUTPUT)
def audit(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Bet against quantile forecasts and report where they are wrong."""
    tables = _tables(settings, output, _audit.AuditResult)
    return _told(_audit.audit(*tables, **settings), output)


@_command(_CONFIRM | _OUTPUT)
def confirm(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Confirm or refute a correction that was chosen in advance."""
    tables = _tables(settings, output, _confirm.ConfirmResult)
    if "correction" not in settings:
        raise InputError("say what to test, such as --correction 'MeanShift(0.5)' --source 'Normal(mean=0, sd=1)'")
    return _told(_confirm.confirm(*tables, **settings), output)


@_command(_AUDIT | {"Output": flags.PRINTING})
def inspect(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Show how an audit would read the files: columns, join rates, faults in the data and size of the state."""
    tables = _tables(settings, output, _audit.AuditResult)
    found = _inspect.inspect(*tables, **settings)
    found.problems[:] = map(flags.in_terms_of_flags, found.problems)
    code = Exit.BAD_INPUT if found.problems else Exit.QUIET
    if output.format == "text":
        return str(found), code
    if output.format == "csv":
        raise InputError("inspect prints text or json")
    names = "problems", "rows", "series", "times", "horizons", "state_bytes", "joins", "faults"
    return as_json({"mapping": dict(found.mapping.roles())} | {name: getattr(found, name) for name in names}), code


@_command(_OUTPUT, reads=False)
def demo(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Audit a simulated forecaster that is right on average but cannot see promotions, Saturdays or prices."""
    output.check(_audit.AuditResult.TABLES, [])
    sales = simulate.retail(series=1000, days=730).rename(lambda name: name.removeprefix("blind_"))
    quantiles = {level: f"q{level}" for level in (0.1, 0.5, 0.9)}
    options: Settings = {"outcome": "sales", "series": "store", "time": "date", "horizon": 1, "quantiles": quantiles}
    text = output.write(_audit.audit(sales, **options, features=["promo", "saturday", "log_price"]))
    if output.format != "text":
        return text, Exit.QUIET
    lines = [
        "One simulated forecaster, 1,000 stores. Without features its forecasts look fine:\n",
        str(_audit.audit(sales, **options, features=[])),
        "\n" + "-" * 40 + "\nThe same forecasts, audited with features:\n",
        text,
        *([] if output.report is None else [f"\nThe report is in {output.report}"]),
    ]
    return "\n".join(lines), Exit.QUIET


@app.callback(invoke_without_command=True)
def _version(version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False) -> None:
    if version:
        show(f"sidebet {VERSION}")
        raise typer.Exit


def main() -> None:
    app(prog_name="sidebet")
