"""Where results and progress go."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Timer
from time import monotonic
from typing import Any

import polars as pl

from .._base.columns import is_text
from .._base.files import at_home, replacing
from .._base.progress import PROGRESS_LISTENER, report_progress
from .._base.words import join_lines, printable
from .._core import InputError
from .._jobs.result import AnyResult
from .._read.files import files_behind
from .._results.tables import TOO_SHORT
from .metrics import metrics_of

_KINDS = ".json", ".csv", ".parquet"
#: Tables that a result may lack: it may have no change detector, or fleets too large for a verdict.
_IF_THERE_ARE_ANY = "changes", "fleet", "fleet_changes"
#: All the series of a new monitor are unjudged. `--table unjudged` lists them all.
_MOST_UNJUDGED = 1000
#: Seconds of work before progress is shown.
_PATIENCE = 1.0


@dataclass(frozen=True)
class Output:
    format: str = "text"
    progress: bool = False
    report: str | None = None
    output: str | None = None
    table: str | None = None
    propose: str | None = None
    cost: Sequence[float] | None = None
    metrics: str | None = None
    #: Any files that are read besides the three tables.
    other_inputs: Sequence[Any] = ()

    def check(self, tables: Sequence[str], given: Sequence[Any], state: Path | None = None) -> None:
        """Refuse before the work what would fail after it, or destroy one of the `given` files or the state."""
        given = [*given, *self.other_inputs]
        patterns = (one for some in given if some for one in ([some] if isinstance(some, str) else some))
        inputs = [file for pattern in patterns for file in files_behind(pattern)]
        if self.format not in ("text", "json", "csv"):
            raise InputError(f"--format must be text, json or csv, got {self.format!r}")
        if self.table is not None and self.table not in tables:
            raise InputError(f"--table must be one of {', '.join(tables)}, got {self.table!r}")
        if self.table is not None and self.output is None and self.format == "text":
            raise InputError("--table needs --output or --format csv")
        if self.output is not None and Path(self.output).suffix.lower() not in _KINDS:
            raise InputError(f"--output must end in one of {', '.join(_KINDS)}, got {self.output!r}")
        if self.report is not None and Path(self.report).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report must end in .html, got {self.report!r}")
        if self.propose is not None and Path(self.propose).suffix.lower() != ".json":
            raise InputError(f"--propose must end in .json, got {self.propose!r}")
        if self.cost is not None and self.propose is None:
            raise InputError("--cost needs --propose")
        paths = [at_home(name) for name in (self.output, self.report, self.propose, self.metrics) if name is not None]
        for path in paths:
            if [other.resolve() for other in paths].count(path.resolve()) > 1:
                raise InputError(f"{path} is given for two outputs, and one would overwrite the other")
            if not path.parent.is_dir() or path.is_dir():
                raise InputError(f"cannot write {path}: " + ("it is a folder" if path.is_dir() else "no such folder"))
            if state is not None and path.parent.resolve() == state.resolve():
                raise InputError(f"cannot write {path}: that folder is for the state alone")
            if path.exists() and any(path.samefile(one) for one in inputs):
                raise InputError(f"{path} is one of the inputs, and will not be overwritten")

    def write(self, result: AnyResult, extra: Mapping[str, Any] = {}, news: Sequence[str] = ()) -> str:
        """Write the files, and return what to print. `extra` has more fields for JSON, and `news` goes first."""
        if self.output is not None:
            report_progress(f"Writing {self.output}")
            with replacing(self.output) as path:
                match Path(self.output).suffix.lower():
                    case ".json":
                        path.write_text(self._json(result, extra), encoding="utf-8")
                    case ".csv":
                        _for_spreadsheets(self._table(result, extra)).write_csv(path)
                    case _:
                        self._table(result, extra).write_parquet(path)
        if self.report is not None:
            report_progress(f"Writing {self.report}")
            result.report(self.report, news=news)
        self._write_metrics(result, extra)
        if self.format == "csv":
            return _for_spreadsheets(self._table(result, extra)).write_csv().removesuffix("\n")
        if self.format == "json":
            return self._json(result, extra)
        return f"{join_lines(news)}\n\n{result.summary()}" if news else result.summary()

    def write_without_result(self, reason: str, facts: Mapping[str, Any]) -> str:
        """The same for a monitor that has had no forecast. It has no table and no report."""
        self._write_metrics(None, facts)
        if self.format == "csv":
            show(reason, error=True)
            return ""
        return as_json({"flagged": 0, **facts, "summary": reason}) if self.format == "json" else reason

    def _write_metrics(self, result: AnyResult | None, facts: Mapping[str, Any]) -> None:
        if self.metrics is not None:
            with replacing(self.metrics) as path:
                path.write_bytes(metrics_of(result, facts))

    def _table(self, result: AnyResult, extra: Mapping[str, Any]) -> pl.DataFrame:
        name = self.table or "series"
        table: pl.DataFrame = extra[name] if name in extra else getattr(result, name)
        return table

    def _json(self, result: AnyResult, extra: Mapping[str, Any]) -> str:
        mapping = result.mapping.by_role()
        entries = {"flagged": result.flagged_count, **extra, "summary": result.summary(), "mapping": mapping}
        wanted = {"findings", "models", "skipped", "joins", self.table}
        # A daily job's output should not grow with the number of series.
        wanted |= {"latest"} if "alarms" in extra else {"series"}
        for name in result.TABLES:
            if name in wanted:
                entries[name] = getattr(result, name)
            elif name == "unjudged":
                entries[name] = result.unjudged.sort(pl.col("status") == TOO_SHORT, maintain_order=True).head(
                    _MOST_UNJUDGED
                )
            elif name in _IF_THERE_ARE_ANY:
                with suppress(InputError):
                    entries[name] = getattr(result, name)
        return as_json(entries)


def as_json(fields: Mapping[str, Any]) -> str:
    """An object in which a frame is a list of rows."""

    def text(value: Any) -> str:
        return value.write_json() if isinstance(value, pl.DataFrame) else json.dumps(value, default=str)

    return "{" + ",\n".join(f"{json.dumps(name)}: {text(value)}" for name, value in fields.items()) + "}"


def _for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def inert(column: pl.Series) -> pl.Series:
        return column.cast(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1")

    def cells(column: pl.Series) -> pl.Series:
        if column.dtype == pl.List:
            column = column.cast(pl.List(pl.String)).list.join(" ")
        if column.dtype == pl.Duration:
            column = column.dt.to_string()
        return inert(column) if is_text(column) else column

    return pl.DataFrame(
        [cells(column).alias(name) for column, name in zip(table, inert(pl.Series(table.columns)), strict=True)]
    )


def show(text: str, *, error: bool = False, is_data: bool = False) -> None:
    """Data on its way to another program goes as it is, in UTF-8."""
    stream = sys.stderr if error else sys.stdout
    is_raw = is_data and not stream.isatty()
    shown = text if is_raw else join_lines(text.split("\n"))
    stream.buffer.write(f"{shown}\n".encode("utf-8" if is_raw else stream.encoding, "backslashreplace"))
    stream.buffer.flush()


def print_result(text: str, output: Output) -> bool:
    """Print what a command found, and return whether all of it was taken."""
    try:
        show(text, is_data=output.format != "text")
    except OSError as error:
        # Python would try again to write the rest when it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):  # Such as `| head`. The exit code still tells the result.
            return False
        raise InputError(f"cannot print the result: {error.strerror or error}") from None
    return True


@contextmanager
def progress(*, always: bool) -> Iterator[None]:
    """A bar on a terminal once the work has taken a while. Elsewhere, if asked for, a line for each step."""
    with ExitStack() as stack:
        plain = _lines() if always else None
        listener = stack.enter_context(_bar()) if sys.stderr.isatty() else plain
        stack.callback(PROGRESS_LISTENER.reset, PROGRESS_LISTENER.set(listener))
        yield


def _lines() -> Callable[[str, float], None]:
    last = "", monotonic()

    def listen(stage: str, share: float) -> None:
        nonlocal last
        if stage != last[0] or monotonic() > last[1] + _PATIENCE:
            last = stage, monotonic()
            show(stage + (f": {share:.0%}" if share else ""), error=True)

    return listen


@contextmanager
def _bar() -> Iterator[Callable[[str, float], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False)
    task, timer = bar.add_task("Starting", total=1), Timer(_PATIENCE, bar.start)
    timer.start()
    try:
        yield lambda stage, share: bar.update(task, description=printable(stage), completed=share)
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
