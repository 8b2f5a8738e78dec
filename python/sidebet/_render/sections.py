"""The parts of a report that every job has."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from .._base.arrays import Array
from .._base.words import more_of, plainly, plural
from .._core import InputError
from .._results.data import AnyData
from .._results.model import FEW_ROWS, AnyModel
from .._results.paths import PathsOf
from .._results.sentences import change_lines, cures
from .._results.tables import Causes, changes_table
from .page import Picture, Section

if TYPE_CHECKING:
    from .plots import Plot

# These bound the size of a page, however large the result.
MOST_ROWS = 12
MOST_MODELS = 30
MOST_PLOTTED = 5
_MOST_LINES = 60

_MOST_PANELS = 24
_DEFAULT_PANELS = 4
_PANELS_IN_A_PAGE = 2
#: A series is plotted unasked only if replaying it takes at most this many words of reports.
_MOST_WORK = 1 << 28


def shown_models(data: AnyData) -> list[tuple[AnyModel, bool]]:
    """The models to describe, most flagged first, and whether each gets plots."""
    models = sorted(data.models, key=lambda model: -model.flagged.sum())[:MOST_MODELS]
    return [(model, rank < MOST_PLOTTED) for rank, model in enumerate(models)]


def titled(title: str, model: AnyModel) -> str:
    return title if model.name is None else f"{title}: {model.name}"


def subject(data: AnyData, title: str) -> str:
    """A title, followed by the extent of the data, such as "9,600 rows from 2014-04-08 to 2015-07-31"."""
    reports = [model.reports["series"] for model in data.models]
    # Models with columns of their own share their rows.
    rows = plural(max(int(own["series"]["n"].sum(dtype=np.int64)) for own in data.reports.values()), "row")
    begun = [series[["first", "last"]][series["steps"] > 0] for series in reports if series["steps"].any()]
    if not begun:
        return f"{title}. {rows}."
    when = data.models[0].when
    first = when(min(series["first"].min() for series in begun))
    last = when(max(series["last"].max() for series in begun))
    return f"{title}. {rows} from {first} to {last}."


def plot_of_paths(model: AnyModel, chosen: Array | None, paths_of: PathsOf) -> Plot:
    """The evidence over time for the chosen series, or else for those with the most."""
    from .plots import paths_plot

    if chosen is None:
        chosen = model.strongest(_DEFAULT_PANELS)
    if not 1 <= len(chosen) <= _MOST_PANELS:
        raise InputError(f"a plot of paths takes 1 to {_MOST_PANELS} series, got {len(chosen):,}")
    return paths_plot([(model.label(series), paths_of(model, series)) for series in chosen], model.rule.alpha)


def pictured_series(model: AnyModel) -> Array:
    """The series with the most evidence among those that can be replayed in a moment. There may be none."""
    strongest = model.strongest(_PANELS_IN_A_PAGE, among=model.history.has_rows(model.positions))
    work = model.reports["series"]["steps"][strongest] * (model.rule.report.itemsize // 8)
    return np.asarray(strongest[(work > 0) & (work <= _MOST_WORK)])


def pictures_of_paths(model: AnyModel, caption: str, paths_of: PathsOf) -> list[Picture]:
    chosen = pictured_series(model)
    return [Picture(caption, lambda: plot_of_paths(model, chosen, paths_of))] if len(chosen) else []


def change_sections(data: AnyData, causes: Causes) -> Iterator[Section]:
    """The latest alarms of the change detector, if there is one."""
    if data.plan.job.options.run_length is None:
        return
    for model, _ in shown_models(data):
        changes = changes_table(model, causes)
        latest = changes.sort("last_alarm", "alarms", descending=True, maintain_order=True).head(MOST_ROWS)
        rows = [list(map(plainly, row)) for row in latest.iter_rows()]
        columns = [name.replace("_", " ") for name in latest.columns]
        yield Section(titled("Changes", model), list(change_lines(model)), columns, rows)


def unjudged_section(
    data: AnyData, advice: Iterable[str], the_rest: Callable[[Any], Iterable[str]] = lambda _: ()
) -> Section:
    """What could not be judged. `the_rest` describes a model's series that are not flagged."""
    lines = []
    rows = []
    for model, _ in shown_models(data):
        prefix = "" if model.name is None else f"{model.name}: "
        lines += [prefix + line for line in the_rest(model)]
        for status, is_chosen in (
            ("void", model.void),
            ("stale", model.stale),
            (f"under {FEW_ROWS} rows", model.too_short),
        ):
            for series in np.flatnonzero(is_chosen)[: MOST_ROWS // 2].tolist():
                report = model.reports["series"][series]
                rows.append([prefix + model.label(series), status, f"{report['n']:,}", model.when(report["last"])])
    if (hidden := len(data.models) - MOST_MODELS) > 0:
        lines.append(f"{more_of(hidden, 'model', 'is', 'are')} not shown.")
    lines += [f"{plural(count, 'row')}: {reason}." for reason, count in data.skipped.items()]
    lines += [*cures(data), *data.row_counts.lines(), *advice]
    return Section(
        "What could not be judged",
        lines[:_MOST_LINES] or ([] if rows else ["Nothing: every row was used."]),
        ["Series, for example", "Why", "Rows", "Last outcome"],
        rows[: 2 * MOST_ROWS],
    )


def mapping_section(data: AnyData) -> Section:
    return Section("How the table was read", rows=list(data.mapping.roles())[:_MOST_LINES])
