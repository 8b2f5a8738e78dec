"""The options of a comparison of tables, and the columns that they make the engine read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import polars as pl

from .. import _tables
from .._checks import by_level, column_name
from .._core import InputError
from .._engine import Rule
from .._fleet import FleetOptions
from .._layouts import ColumnMap, ForecastOptions
from .._plan import Labels
from .._read import RUN, Input, Kind
from .._repair import Repair
from .._words import shorten
from ..features import Feature
from .contest import Contest
from .rule import CompareRule

_COLUMNS = (
    "horizon quantile rejected_at driver preferred champion_log_e champion_p_value champion_preferred_at "
    "champion_loss challenger_loss loss_difference"
)


@dataclass(frozen=True, kw_only=True)
class CompareOptions(FleetOptions):
    NOUN = "a comparison"
    RESERVED = (*FleetOptions.RESERVED, *_COLUMNS.split())

    challenger: str | Mapping[float, str] | Repair
    champion: str | Mapping[float, str] | None = None
    quantile: float | None = None
    quantiles: Sequence[float] | None = None
    level: float | None = None
    #: None asks for the repair's, or else "tie".
    missing: str = None  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if (repair := self.repair) is not None:
            is_timed = self.horizon is not None or self.origin is not None or self.runs
            roles = ["outcome", "time", "series", "model", "lag", "censored", "missing", "exclude", "group"]
            for role in roles if is_timed else [*roles, "horizon", "origin"]:
                if getattr(self, role) is None:
                    object.__setattr__(self, role, repair.columns.get(role))
            object.__setattr__(self, "runs", self.runs or (not is_timed and repair.columns.get("start") == RUN))
        if self.missing is None:
            object.__setattr__(self, "missing", "tie")
        super().__post_init__()
        if self.run_length is not None:
            raise InputError("a comparison has no change detector, so it takes no run_length")
        CompareRule({0.5: (1, 2)}, [1], self.alpha, self.missing)
        _ = self.forecasting

    @property
    def repair(self) -> Repair | None:
        return self.challenger if isinstance(self.challenger, Repair) else None

    @cached_property
    def _levels(self) -> list[float] | None:
        """Those asked for."""
        if self.quantile is not None and self.quantiles is not None:
            raise InputError("pass quantile= or quantiles=, not both")
        if isinstance(self.quantiles, Mapping):
            raise InputError("quantiles lists levels here; name the columns in champion= and challenger=")
        return ForecastOptions(quantiles=self.quantiles if self.quantile is None else [self.quantile]).chosen_levels()

    @cached_property
    def forecasting(self) -> Contest:
        rivals, levels = {"champion": self.champion, "challenger": self.challenger}, self._levels
        names, columns = None, dict[str | None, Mapping[float, str]]()
        if (repair := self.repair) is not None:
            if self.champion is not None:
                raise InputError("a repair is compared with the forecasts that it repairs, so leave out champion=")
            # Keeping the quantiles in order needs them all.
            names, levels = [repair.model] if repair.model else None, list(repair.forecasts)
            columns = {None if self.model else repair.model: repair.forecasts}
        elif all(isinstance(rival, Mapping) for rival in rivals.values()):
            columns = {role: _columns(role, rival) for role, rival in rivals.items()}
        elif all(isinstance(rival, str) for rival in rivals.values()):
            names = [column_name(role, rival) for role, rival in rivals.items()]
            columns = {name: {levels[0]: name} for name in names} if levels and len(levels) == 1 else {}
        else:
            raise InputError(
                "champion and challenger must both be names, or both map levels to columns, such as {0.9: 'q90'}; got "
                f"{self.champion!r} and {self.challenger!r}"
            )
        if repair is None and self.champion == self.challenger:
            raise InputError(f"champion and challenger are both {shorten(repr(self.champion), 100)}")
        return Contest(models=names, quantiles=levels, level=self.level, columns=columns, model=self.model)

    @property
    def is_named(self) -> bool:
        if self.repair is not None:
            return bool(self.repair.columns.get("is_named"))
        return self.outcome is not None and self.time is not None and bool(self.forecasting.columns)

    @property
    def inputs(self) -> Mapping[str, Kind]:
        return {**super().inputs, **({} if self.repair is None else self.repair._inputs)}

    def complete(self, mapping: ColumnMap, table: Input, lacking: list[str]) -> ColumnMap:
        if self.repair is not None and self.horizon == self.repair.columns.get("horizon") and self.origin is None:
            start = mapping.start or self.repair.columns.get("start")
            mapping = replace(mapping, first=self.repair.columns.get("first", 1), start=start)
        # The models of a table's rows have become columns.
        return super().complete(replace(mapping, model=None), table, lacking)

    def levels_of(self, mapping: ColumnMap) -> list[float]:
        """Those compared."""
        found = list(mapping.models.values())
        levels = [one for one in found[0] if one in found[-1] and one in (self._levels or [one])]
        if len(found) < (1 if self.repair else 2) or not levels or set(self._levels or ()).difference(levels):
            having = {name or "the table": list(own) for name, own in mapping.models.items()}
            raise InputError(f"both forecasters need the levels {self._levels or 'to compare'}, but they have {having}")
        return levels

    def rules(
        self, mapping: ColumnMap, steps: Sequence[int], features: Sequence[Feature]
    ) -> Mapping[str | None, CompareRule]:
        pairs = {level: (1 + 2 * at, 2 + 2 * at) for at, level in enumerate(self.levels_of(mapping))}
        later = count(1 + 2 * len(pairs))
        exclude = None if self.exclude is None else next(later)
        censored = None if self.censored is None else next(later)
        return {None: CompareRule(pairs, steps, self.alpha, self.missing, exclude, censored)}

    def sources(
        self, frame: pl.DataFrame, mapping: ColumnMap, features: Sequence[Feature], before: Labels
    ) -> tuple[list[_tables.Source], Labels]:
        rivals = [{level: frame[name] for level, name in own.items()} for own in mapping.models.values()]
        if self.repair is not None:
            _tables.refuse_seen(frame, mapping.keys, self.repair.last_time, "the repair")
            repaired = self.repair._repaired(frame, mapping)
            rivals.append({level: column.alias(f"(repaired {column.name})") for level, column in repaired.items()})
        forecasts = [_tables.numbers(own[level], "a forecast") for level in self.levels_of(mapping) for own in rivals]
        return [self.outcomes(frame, mapping), *forecasts, *self.flags(frame)], {}

    def probe(self, mapping: ColumnMap) -> Rule:
        return self.rules(mapping, [1], ())[None]


def _columns(role: str, rival: object) -> dict[float, str]:
    return {level: column_name(f"{role}[{level}]", name) for level, name in by_level(role, rival).items()}
