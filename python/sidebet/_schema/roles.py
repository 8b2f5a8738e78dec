"""Finding the keys and the outcome that the options do not name."""

from collections.abc import Collection, Iterable, Sequence

from .._core import InputError
from .._read.input import RUN, Input
from .._read.piece import folded
from .layouts import catalogue
from .layouts.catalogue import Layout
from .mapping import ColumnMap
from .request import KeyOptions

#: The names of the key and the outcome that are made when several variables are stacked.
STACKED = "variable", "outcome"


class Free:
    """The columns of a table that have no role yet."""

    def __init__(self, table: Input, taken: Iterable[object]) -> None:
        used = {folded(name) for name in taken if isinstance(name, str)}
        self.table, self.names = table, {name: plain for name in table.names if (plain := folded(name)) not in used}

    def all(self, *groups: Sequence[str]) -> list[str]:
        """Take the columns of the first group that has any."""
        for group in groups:
            if found := [name for name, plain in self.names.items() if plain in group]:
                return [name for name in found if self.names.pop(name)]
        return []

    def one(self, role: str, groups: Sequence[Sequence[str]]) -> str | None:
        found = self.all(*groups)
        if len(found) > 1:
            raise InputError(f"any of the columns {found} of {self.table.name} could be the {role}; pass {role}=")
        return found[0] if found else None

    def time(self, *, indexed: bool, is_joined: bool = False) -> str | None:
        """The column of times. `is_joined` says that the outcomes are in another table.

        A file's own column comes before the name of its folder, which is often the day of a run.
        """
        stored = {plain for name, plain in self.names.items() if self.table.stores(name)}
        own = [[plain for plain in group if plain in stored] for group in catalogue.TIME]
        if (time := self.one("time", own)) is not None:
            return time
        dated = [name for name in self.table.dated() if name in self.names and not self._is_issue(name, is_joined)]
        if len(dated) != 1 and (time := self.one("time", catalogue.TIME)) is not None:
            if dated:
                raise InputError(f"any of {[time, *dated]} of {self.table.name} could be the time; pass time=")
            return time
        found = dated if len(dated) == 1 else [name for name in self.table.index[-1:] if indexed and name in self.names]
        return self.one("time", [[self.names[name] for name in found]])

    def _is_issue(self, name: str, is_joined: bool) -> bool:
        """Whether a column of dates says when a forecast was made, and not what it is for."""
        has_horizons = any(folded(other) in catalogue.HORIZONS for other in self.table.names)
        if has_horizons:
            return folded(name) in catalogue.ISSUED
        return is_joined and folded(name) in catalogue.SURELY_ISSUED

    def series(self, time: str | None, extra: Sequence[str] = ()) -> list[str]:
        *outer, last = self.table.index or [""]
        levels = [self.names[name] for name in outer if last == time and name in self.names]
        return [*self.all(levels, *catalogue.SERIES), *self.all([*extra, catalogue.VARIABLE])]


def recognise(
    options: KeyOptions,
    data: Input,
    actuals: Input | None,
    layout: Layout | None,
    *,
    is_named: bool,
    forecasts: Collection[str],
    prefixes: Sequence[str | None],
    inputs: Collection[str],
) -> ColumnMap:
    """Fill the roles of keys and outcome. If `is_named`, only a lacking origin is looked for.

    `forecasts` are the columns of forecasts, whose names begin with `prefixes`. `inputs` are the features.
    """
    series = options.series_columns()
    horizon = options.checked_horizon()
    origin = options.origin
    model = options.model or data.model
    named = [options.outcome, options.time, horizon, origin, model, *(series or ()), *forecasts]
    free = Free(data, named)
    layout = layout or Layout("")
    start = RUN if options.runs else None
    first = 1
    if not is_named and layout.horizon and origin is None and start is None:
        horizon = free.one("horizon", [[layout.horizon]]) if horizon is None else horizon
        first = layout.first if isinstance(horizon, str) and folded(horizon) == layout.horizon else 1
    if origin is None and start is None and (horizon is None or not is_named):
        start = free.one("origin", [[layout.start]]) if layout.start else None
        origin = None if start else Free(data, [*named, *inputs]).one("origin", catalogue.ORIGIN)
        free.all([folded(origin or "")])
    time = options.time or free.time(indexed=layout.by_variable, is_joined=actuals is not None)
    if not is_named:
        if model is None and not any(prefixes[1:]):
            model = free.one("model", catalogue.MODEL)
        if series is None:
            series = tuple(free.series(time, layout.series))
    series = series or ()
    issued = free.all(*([name] for name in catalogue.ISSUED)) if layout.is_hub and isinstance(horizon, str) else []

    outcome, variable = options.outcome, None
    variables: tuple[str, ...] = ()
    if outcome is None and actuals is not None:
        variable = next((name for name in series if folded(name) == catalogue.VARIABLE and name not in actuals), None)
        names = prefixes if variable is None else data.pick({variable: "label"})[variable].unique().sort().to_list()
        if names and all(isinstance(name, str) and name in actuals for name in names):
            variables = tuple(map(str, names))
    if len(variables) > 1:
        series, variable, outcome = (series if variable else (*series, STACKED[0])), variable or STACKED[0], STACKED[1]
    elif variables:
        (outcome,), variable, variables = variables, None, ()
    elif outcome is None:
        variable = None
        usual = [catalogue.OUTCOME, layout.outcomes]
        outcome = free.one("outcome", usual) if actuals is None else outcome_in(actuals, usual, [*series, time])
    return ColumnMap(
        layout=layout.name or None,
        is_named=is_named,
        outcome=outcome or "",
        time=time or "",
        series=series,
        model=model,
        horizon=horizon,
        first=first,
        lag=int(layout.is_hub if options.lag is None else options.lag),
        origin=origin,
        issued=next(iter(issued), None),
        start=start,
        declared=options.declared_horizons(),
        variable=variable,
        variables=variables,
    )


def lack_of_time(table: Input) -> str:
    """What to say if no column was recognised as the time."""
    for name in table.dated():
        if folded(name) in catalogue.ISSUED:
            return (
                f"no column of {table.name} says what time each forecast is for, since {name!r} looks like the date on "
                f"which it was made; add such a column, as target_end_date, or pass time={name!r} if that is the one"
            )
    return f"no column of {table.name} was recognised as the time; pass time="


def model_column(data: Input, taken: Sequence[str]) -> str | None:
    return Free(data, taken).one("model", catalogue.MODEL)


def outcome_in(actuals: Input, names: Sequence[Sequence[str]], keys: Sequence[str | None]) -> str | None:
    free = Free(actuals, keys)
    if (outcome := free.one("outcome", names)) is not None:
        return outcome
    free.series(keys[-1] if keys[-1] and keys[-1] in actuals else free.time(indexed=False))
    rest = [name for name in free.names if name not in actuals.index]
    return rest[0] if len(rest) == 1 else None


def counterparts(mapping: ColumnMap, data: Input, other: Input) -> dict[str, str]:
    """The keys of series and time that another table has, and what it calls them."""
    keys = [*mapping.series, mapping.time]
    found = {name: name for name in keys if name in other}
    if mapping.is_named:
        return found
    free = Free(other, [*found, mapping.outcome])
    if mapping.time not in found and (time := free.time(indexed=False)):
        found[mapping.time] = time
    if len(data.index) == len(other.index) and mapping.time in data.index:
        levels = zip(data.index, other.index, strict=True)
        found |= {ours: its for ours, its in levels if ours in keys and ours not in found and its in free.names}
    ids = [*catalogue.ID, "item_id", "id"]
    lacking = [name for name in mapping.series if name not in found and folded(name) in ids]
    if len(lacking) == 1 and len(theirs := free.all(ids)) == 1:
        found[lacking[0]] = theirs[0]
    lacking = [name for name in mapping.series if name not in found and name != mapping.variable]
    if lacking and (theirs := free.all(catalogue.ID, catalogue.PARTS_OF_ID)):
        raise InputError(f"{data.name} has the key {lacking} and {other.name} has {theirs}; give them the same name")
    return {name: found[name] for name in keys if name in found}
