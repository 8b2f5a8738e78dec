"""Every name that sidebet writes to disk: in a monitor's state, and in the JSON of a correction or a repair.

Nothing here may change without a new `VERSION` and a migration in `_store`. Python names may. To rename an attribute,
give its saved name as a keyword: `_fields("rows", members="fleet")` saves the attribute `fleet` as `members`.
`docs/monitor.md` describes the files, and the core lays out the records of the series.
"""

from collections.abc import Mapping
from typing import Any

from .._core import STATE_FORMAT

#: By saved name: the attribute, or the column of a frame.
Fields = Mapping[str, str]


def _fields(same: str = "", **renamed: str) -> Fields:
    return {name: name for name in same.split()} | renamed


STATE = "sidebet state"
VERSION = STATE_FORMAT
OLDEST_VERSION = 2
MANIFEST = "manifest.json"
LOCK = "lock"
REPAIR_HEAD = {"format": "sidebet repair", "version": 2}

_OPTIONS = (
    "outcome time series model horizon origin runs lag horizons encoding date_format decimal "
    "alpha missing run_length threads window wait keep_paths"
)
_QUANTILE_OPTIONS = f"{_OPTIONS} censored exclude group"

#: The values that are saved as JSON, by the name of their type. `saved_as` gives a class one of these names.
VALUES: Mapping[str, Fields] = {
    "audit": _fields(
        f"{_QUANTILE_OPTIONS} quantiles models intervals level samples probability mean shortfall side "
        "features interactions skeptic tolerance resolution pool weight"
    ),
    "compare": _fields(f"{_QUANTILE_OPTIONS} challenger champion quantile quantiles level loss"),
    "rank": _fields(f"{_QUANTILE_OPTIONS} models quantile quantiles level loss"),
    "confirm": _fields(f"{_OPTIONS} correction source reference seed"),
    "mapping": _fields(
        "layout is_named outcome time series model group weight censored horizon first lag origin issued start "
        "declared variable variables models slack date_formats"
    ),
    "output": _fields("kind of"),
    "reference": _fields("keys rows last edges ties"),
    "repair.repair": _fields(
        "terms last_time forecasts model is_mean columns features scales labels leads resolution is_positive unused "
        "validation"
    ),
    "repair.term": _fields("quantile size unit conditions slope per sizes saving"),
    "repair.condition": _fields("feature label above up_to"),
    "repair.validation": _fields("rows before after cost ordered"),
    "scale": _fields("step mean means"),
    # These two are as release 0.3.0 saved them.
    "repair": _fields(
        "terms last_time forecasts model columns features scales labels cohorts leads resolution is_positive unused"
    ),
    "term": _fields("quantile size unit feature condition horizon group cohort"),
    "features.Feature": _fields("name kind lag levels"),
    "skeptics.Portfolio": _fields(),
    "skeptics.ONS": _fields("rate ridge"),
    "skeptics.OGD": _fields("rate"),
    "skeptics.FTRL": _fields("rate"),
    "skeptics.Fixed": _fields("bet coefficients"),
    "sources.Normal": _fields("mean sd"),
    "sources.StudentT": _fields("mean sd df"),
    "sources.Bernoulli": _fields("p"),
    "sources.Binomial": _fields("n p"),
    "sources.Poisson": _fields("mean"),
    "sources.NegativeBinomial": _fields("mean size"),
    "sources.Gamma": _fields("shape scale"),
    "sources.Categorical": _fields("probabilities"),
    "sources.LogDensity": _fields("column"),
    "corrections.MeanShift": _fields("where amount along"),
    "corrections.VarianceScale": _fields("where factor"),
    "corrections.LabelShift": _fields("where weights"),
    "corrections.ExponentialTilt": _fields("where coefficients along statistic"),
    "corrections.Combined": _fields("corrections"),
    "corrections.Fitted": _fields("correction last_time"),
    "corrections.Mixture": _fields("corrections weights"),
    "corrections.BeyondTolerance": _fields("tolerated alarm"),
    "corrections.LearnedShift": _fields("along prior bound"),
    "corrections.LearnedTilt": _fields("along prior bound"),
    "corrections.LogDensity": _fields("column"),
    "corrections.Tilt": _fields("log_tilt log_normaliser normaliser"),
}

# Objects in the body of the manifest. Beside them are `commit`, `options`, `mapping`, `features`, `labels` and `steps`.

#: Under `receipt`.
ROW_COUNTS = _fields("left_out joins notes")
#: Under `gaps`, since version 3.
GAPS = _fields("is_ruled_out ones twos foreseen absent negatives rows")
#: Under `clock`, since version 3.
CLOCK = _fields("step first last cutoffs revisions outcomes")
#: Each entry of a part's `records`, beside its `model` and its `buckets`.
RECORDS = _fields("words small capacity")
#: Each entry of `tables` and of `buckets`, beside the name of its `file`.
FILE = _fields("size checksum")

# The Arrow tables. Those of the whole state are `blank`, `fleets`, `alarms` and `ledgers`. A monitor that has had only
# actuals has those instead, by number.

#: The tables of each entry of `parts`. Most have the user's own columns, and one with no row may be left out.
PART = _fields("series standing early history origins", marks="rings", window="rows")
#: The window has this column in place of the keys of its series.
POSITION = "(position)"
#: The one column of `marks`, which has the ring of each series in turn.
MARKS = "marks"
#: The `group` is there only if there are groups.
STANDING = _fields("settled since late late_for_fleet is_retired weights weighted_rows group")
ALARMS = _fields("position alarm count status", slot="rule_name")
#: The table `ledgers` has a row for each `model` and fleet, and a list of numbers in each of these columns.
_LEDGER = _fields("times standing crossed_at open_times record counts")
LEDGERS: Mapping[str, Fields] = {
    "audit": _LEDGER,
    "rank": _LEDGER,
    "compare": {**_LEDGER, **_fields("forfeits contest", open_census="open_sums")},
}
#: By version: what else its ledgers had. `_store/format_2.py` names the rest of that version.
FORMER_LEDGERS: Mapping[int, Fields] = {2: _fields("edges moments dates log_e lapses", open_census="open_sums")}


def saved(value: object, names: Fields) -> dict[str, Any]:
    """The attributes of a value, under their saved names."""
    return {name: getattr(value, attribute) for name, attribute in names.items()}


def restored(entries: Mapping[str, Any], names: Fields) -> dict[str, Any]:
    """Saved entries under the names of their attributes. It raises KeyError for one that is not in the format."""
    return {names[name]: value for name, value in entries.items()}
