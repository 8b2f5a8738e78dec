"""The layouts, as declarations. The first that fits a table is taken. Letter case never matters."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ..._read.piece import folded

# The usual names of keys and outcomes. A later group is looked at only if the table has none of the earlier ones.
ID = ("unique_id", "series_id", "series", "ts_id")
PARTS_OF_ID = "item_id", "item", "store", "store_id", "sku", "product", "product_id", "part", "location", "target_type"
SERIES = ID, PARTS_OF_ID, ("id",)
TIME = ("ds", "forecast_timestamp", "target_end_date", "target_date"), ("timestamp", "date", "time", "datetime", "t")
ORIGIN = (("cutoff", "cutoff_date", "forecast_origin", "origin"),)
#: Dates on which a forecast was made. Some tables use the last few for the date that it is for.
SURELY_ISSUED = (
    *("origin_date", "origin_time", "issue_date", "issue_time", "issued", "issued_at", "issued_on", "run_date"),
    *("run_time", "run_at", "init_time", "created_at", "submission_date", "snapshot_date", "as_of", "as_of_date"),
)
ISSUED = "reference_date", "forecast_date", "reference_time", *SURELY_ISSUED
HORIZONS = (
    *("horizon", "h", "fh", "forecast_horizon", "horizon_step", "step", "steps", "forecast_step", "ahead"),
    *("steps_ahead", "step_ahead", "days_ahead", "weeks_ahead", "hours_ahead", "months_ahead"),
    *("lead", "lead_time", "leadtime", "lead_days", "lead_hours"),
)
MODEL = (("model", "model_id", "model_name"),)
OUTCOME = "y", "y_true", "actual", "actuals", "observed", "observation", "outcome", "oracle_value", "target_value"
#: Says which column of the actuals a row forecasts.
VARIABLE = "target_name"
#: The forecast, in a table with a row for each level or draw.
VALUE = "value", "predicted", "forecast", "prediction", "yhat"


def _percent(text: str) -> float:
    return float(text) / 100


def _either(text: str) -> float | None:
    """A fraction or a percent. Whole percents other than multiples of 5 may have been cut short, as 2.5 to 2."""
    if "." in text:
        return float(text) if float(text) <= 1 else _percent(text)
    return _percent(text) if int(text) % 5 == 0 and len(text) <= 2 and int(text) else None


def _padded(text: str) -> float | None:
    return _percent(text) if text in ("01", "99") else _either(text)


def _whole_percent(text: str) -> float | None:
    return None if re.match(r"0(\.|\d\d)", text) else _percent(text)


class Spelling(NamedTuple):
    """Names of forecast columns. The pattern may have the groups `model`, `level` and `side`.

    With a side, the level is the coverage of a central interval. `scale` reads it, or gives None if it is ambiguous.
    """

    pattern: str
    scale: Callable[[str], float | None] = float
    #: Whether a bound makes sense only beside the other of its interval, since no tool makes it a quantile.
    paired: bool = False

    def level(self, text: str) -> float | None:
        """A level with a percent sign is a percent, whatever the spelling."""
        number, signs = re.subn(r"(?i)\s?(%|pct)$", "", text)
        number = re.sub(r"(?i)(?<![a-z])[_,p](?=\d)", ".", number)
        return _percent(number) if signs else self.scale(number)

    def may_be_percent(self, text: str) -> bool:
        """Whether a level that was read as a fraction might be a small percent, as in Q0.5 beside Q99.5."""
        return self.scale in (_either, _padded) and re.fullmatch(r"0?[._,p]\d+|1[.,]0+", text, re.I) is not None

    def matches(self, names: Iterable[str]) -> Iterator[re.Match[str]]:
        pattern = re.compile(self.pattern, re.IGNORECASE)
        return filter(None, map(pattern.fullmatch, names))


@dataclass(frozen=True)
class Layout:
    name: str
    spellings: Sequence[Spelling] = ()
    #: Names of columns that each hold one draw, or a list of them.
    draws: Spelling | None = None
    #: For a row per level: names of the column of levels. For a row per draw: those of the column that numbers them.
    level_in: Sequence[str] = ()
    draw_in: Sequence[str] = ()
    #: For a row per class: names of the column of labels.
    class_in: Sequence[str] = ()
    #: The column that says whether a row is a "quantile", a "sample" or something else.
    type_in: str | None = None
    #: The column with the coverage of the intervals.
    coverage_in: str | None = None
    #: If given, it fits just the tables that have all these columns.
    needs: Sequence[str] = ()
    #: If given, it fits just the tables in which some column's name matches this.
    mark: str | None = None
    #: Columns that are part of a series' key, besides the usual ones.
    series: Sequence[str] = ()
    #: Names of the outcome, besides the usual ones.
    outcomes: Sequence[str] = ()
    #: The column of horizons, and the one among them that is one step ahead.
    horizon: str | None = None
    first: int = 1
    #: Whether it is a forecast hub's. Those are made from the first release of outcomes that are later revised.
    is_hub: bool = False
    #: The column with the first time that each forecast run covers.
    start: str | None = None
    #: Whether `model` in its spellings is the variable that is forecast, and its index is always series and time.
    by_variable: bool = False
    #: Whether columns may have its names by chance, so that it is not taken if another layout fits too.
    is_vague: bool = False
    #: Why the table cannot be audited, if it holds no forecasts.
    refusal: str | None = None

    @property
    def label_in(self) -> list[str]:
        """For a long table: names of the column that says what each row is for."""
        return [*self.level_in, *self.draw_in, *self.class_in]

    def columns(self, names: Sequence[str]) -> list[str]:
        """Those whose names it reads."""
        spellings = [*self.spellings, *([self.draws] if self.draws else [])]
        return [match.string for spelling in spellings for match in spelling.matches(names)]

    def models(self, names: Sequence[str]) -> set[str | None]:
        """Those that have quantiles among these columns."""
        return {match.groupdict().get("model") for spelling in self.spellings for match in spelling.matches(names)}

    def fits(self, names: Sequence[str], plain: set[str]) -> bool:
        if not plain.issuperset(self.needs):
            return False
        if self.mark:
            return any(Spelling(self.mark).matches(names))
        if self.label_in:
            return not plain.isdisjoint(VALUE) and not plain.isdisjoint(self.label_in)
        return bool(self.needs) or any(name not in ("0", "1") for name in self.columns(names))


_NUMBER = r"(?P<level>\d+(\.\d+)?)"
_PREFIX = r"((?P<model>.+)[-_ ])?"
#: A level as people spell it. An underscore stands for the point only in usual levels, since `q90_7` may be anything.
_LEVEL = r"(?P<level>(\d*[.,]\d+|\d+p\d+|\d+_5|(0|99)_\d+|\d+)(\s?(%|pct))?)"
_SIDE = r"(?P<side>lower|upper|lo|hi)([-_ ]bound)?"
_BARE = Spelling(r"(?P<level>[01](\.0+)?|0?[.,]\d+|[1-9]\d(\.\d+)?|\d+([.,]\d+)?\s?%)")
_P = Spelling(rf"{_PREFIX}p(?P<level>\d+([._]\d+)?)", _whole_percent)
_Q = Spelling(rf"{_PREFIX}(q|quantile)[-_ ]?{_LEVEL}", _padded)
_LEVEL_COLUMNS = "quantile_level", "quantile", "tau"
HUB_COLUMNS = "output_type", "output_type_id", "value"
_HUB_KEYS = "target", "age_group", "scenario_id", "target_variable", "target_outcome"

LAYOUTS = (
    Layout(
        "hubverse",
        needs=HUB_COLUMNS,
        level_in=("output_type_id",),
        type_in="output_type",
        series=_HUB_KEYS,
        outcomes=("value",),
        horizon="horizon",
        first=0,
        is_hub=True,
    ),
    Layout(
        "hub, long", needs=("forecast_date", "target_end_date"), level_in=_LEVEL_COLUMNS, horizon="horizon", is_hub=True
    ),
    Layout("long", level_in=_LEVEL_COLUMNS, is_vague=True),
    Layout("long samples", draw_in=("sample_id", "sample", "draw"), is_vague=True),
    Layout("long classes", class_in=("predicted_label",)),
    Layout(
        "hubverse, wide",
        [_Q, _BARE],
        needs=("reference_date", "horizon", "target_end_date"),
        series=_HUB_KEYS,
        horizon="horizon",
        first=0,
        is_hub=True,
    ),
    Layout("Amazon Forecast backtest", [_P], needs=("backtestwindow_start_time",), start="backtestwindow_start_time"),
    Layout(
        "Nixtla",
        [
            Spelling(rf"(?P<model>.+)-(?P<side>lo|hi)-{_NUMBER}", _percent),
            Spelling(r"(?P<model>.+)-(?P<level>median)", lambda text: 0.5),
            Spelling(rf"(?P<model>.+)[-_]ql{_NUMBER}"),
            Spelling(rf"(?P<model>.+)-q-{_NUMBER}", _either),
        ],
    ),
    Layout(
        "sktime", [Spelling(rf"\('?(?P<model>.*?)'?, '?{_NUMBER}'?(, '(?P<side>lower|upper)')?\)")], by_variable=True
    ),
    Layout("Darts", [_Q], mark=r".+_q0\.\d\d0", by_variable=True),
    Layout("Darts samples", draws=Spelling(r"(?P<model>.+)_s\d+"), mark=r".+_s0", by_variable=True),
    Layout("Chronos-2 or AutoGluon", [_BARE], outcomes=("target",), is_vague=True),
    Layout("q columns", [_Q], is_vague=True),
    Layout("p columns", [_P], is_vague=True),
    Layout("Prophet", [Spelling(r"yhat[_ ](?P<side>lower|upper)")]),
    Layout("BigQuery", [Spelling(r"prediction_interval_(?P<side>lower|upper)_bound")], coverage_in="confidence_level"),
    Layout(
        "intervals",
        [
            Spelling(rf"{_LEVEL}[-_ ]?{_SIDE}", _padded, paired=True),
            Spelling(rf"(?P<model>.+)[-_ ](?P<level>\d+([.,]\d+)?%)[-_ ]?{_SIDE}", paired=True),
            Spelling(rf"{_PREFIX}{_SIDE}([-_ .]?{_LEVEL})?", _padded, paired=True),
        ],
    ),
    Layout("samples", draws=Spelling(rf"{_PREFIX}((s|sample|draw)[-_ ]?\d+|samples|draws)")),
    Layout("scores", needs=("metric",), refusal="it holds scores by `metric`; pass the forecasts that were scored"),
)


#: Names that may be a level's, if a table's layout passes them over.
LIKE_LEVELS = _Q, _P, Spelling(rf"{_PREFIX}median")


def layout_of(names: Sequence[str], after: Layout | None = None) -> Layout | None:
    plain = set(map(folded, names))
    layouts = LAYOUTS[LAYOUTS.index(after) + 1 :] if after in LAYOUTS else LAYOUTS
    return next((layout for layout in layouts if layout.fits(names, plain)), None)
