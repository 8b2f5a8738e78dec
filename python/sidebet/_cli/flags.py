"""Every flag, declared once, and how its text becomes the option of the same name in Python."""

import difflib
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import corrections, features, skeptics, sources
from .._base.files import at_home
from .._core import InputError
from .._jobs.repair.repair import Repair
from .._read.files import blaming
from .._read.remote import is_url
from .calls import build, is_call


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Flag:
    #: As in Python and in a TOML file.
    name: str
    help: str
    metavar: str = "COLUMN"
    type: Any = str
    #: From the value of the flag, or the one in a TOML file, to the option.
    convert: Callable[[Any], Any] = _same
    #: Other spellings.
    also: Sequence[str] = ()
    #: Whether a TOML file gives it relative to its own folder.
    is_path: bool = False
    #: The option that it gives, if that has another name.
    gives: str | None = None

    @property
    def option(self) -> str:
        return self.gives or self.name

    @property
    def spelling(self) -> str:
        return "--" + self.name.replace("_", "-")


def _items(values: Any) -> list[Any]:
    """A flag may be repeated or list its values with commas. A TOML file has lists of its own."""
    if not isinstance(values, tuple):
        return values if isinstance(values, list) else [values]
    return [item.strip() for value in values for item in re.split(r",(?![^(]*\))", value) if item.strip()]


def _level(text: object) -> Any:
    try:
        return float(text) if isinstance(text, str) else text
    except ValueError:
        raise InputError(f"a level must be a number such as 0.9, got {text!r}") from None


def _by_level(table: Mapping[str, Any]) -> dict[float, Any]:
    """TOML reads a bare key 0.9 as the key 9 within the key 0."""
    nested = {
        f"{key}.{inner}": one for key, value in table.items() if isinstance(value, dict) for inner, one in value.items()
    }
    flat = {key: value for key, value in table.items() if not isinstance(value, dict)}
    return {_level(key): value for key, value in (flat | nested).items()}


def _pairs(values: Any, example: str) -> dict[float, Any]:
    if isinstance(values, dict):
        return _by_level(values)
    pairs = [str(item).partition("=") for item in _items(values)]
    if not all(name for _, _, name in pairs) or len({_level(level) for level, _, _ in pairs}) < len(pairs):
        raise InputError(f"give each level once, such as {example}, got {_items(values)}")
    return {_level(level): name for level, _, name in pairs}


def _quantiles(values: Any) -> Any:
    is_choice = not isinstance(values, dict) and not any("=" in str(item) for item in _items(values))
    return [_level(item) for item in _items(values)] if is_choice else _pairs(values, "0.9=q90")


def _intervals(values: Any) -> Any:
    pairs = _pairs(values, "0.8=lower:upper")
    return {level: ends.split(":") if isinstance(ends, str) else ends for level, ends in pairs.items()}


def _classes(values: Any) -> Any:
    """Columns, or a column for each label."""
    if isinstance(values, dict):
        return values
    pairs = [str(item).rpartition("=") for item in _items(values)]
    return {label: name for label, _, name in pairs} if all(label for label, _, _ in pairs) else _items(values)


def _shortfalls(values: Any) -> Any:
    return _pairs(values, "0.975=es")


def _models(values: Any) -> Any:
    return (
        {name: _pairs(one, "0.9=q90") for name, one in values.items()} if isinstance(values, dict) else _items(values)
    )


def _features(values: Any) -> list[Any]:
    return [build(item, features) if is_call(str(item), features) else item for item in _items(values)]


def _rival(value: Any) -> Any:
    """A name, or for each level a column or the two bounds of an interval."""
    is_pairs = isinstance(value, dict) or re.match(r"[\d.]+=", str(value))
    if not is_pairs:
        return value
    pairs = _pairs(value if isinstance(value, dict) else (value,), "0.9=q90")
    return {level: one.split(":") if isinstance(one, str) and ":" in one else one for level, one in pairs.items()}


def _repair(path: str) -> Any:
    with blaming(path):
        text = at_home(path).read_bytes()
    try:
        return Repair.from_json(text)
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None


def _costs(values: Any) -> list[float]:
    try:
        return [float(item) for item in _items(values)]
    except TypeError, ValueError:
        raise InputError(f"--cost must be two numbers, such as 9,1, got {_items(values)}") from None


def _horizon(value: Any) -> Any:
    return int(value) if isinstance(value, str) and re.fullmatch(r"-?\d{1,9}", value) else value


MANY = list[str]
TABLES = (
    Flag("actuals", "Outcomes by series and time, if they are apart.", "PATH", is_path=True),
    Flag("context", "Features by series, time or both, if they are apart.", "PATH", is_path=True),
    Flag("encoding", "Of text, if it is not told rightly from its bytes.", "NAME"),
    Flag("date_format", "Such as %d/%m/%Y, if dates can be read in two ways.", "FORMAT"),
    Flag("decimal", "A point or a comma, if numbers can be read in two ways.", "MARK"),
)
KEYS = (
    Flag("outcome", "The outcomes."),
    Flag("time", "When each outcome occurs."),
    Flag("series", "What identifies a series. '' says there is only one.", "COLUMNS", MANY, _items),
    Flag("model", "Which model made each row."),
    Flag("horizon", "How many steps ahead the forecasts look, or a column of them.", "N|COLUMN", str, _horizon),
    Flag("origin", "The time of the last outcome that the forecaster knew."),
    Flag("runs", "Each file is one forecast run, made just before its first time.", "", bool),
    Flag("lag", "How many steps after its time an outcome is known in its final form.", "STEPS", int),
)
FORECASTS = (
    Flag(
        "quantiles", "Such as 0.1=q10,0.9=q90, or 0.1,0.9 to choose levels.", "LEVELS", MANY, _quantiles, ["--quantile"]
    ),
    Flag("models", "Choose among the models recognised.", "NAMES", MANY, _models),
    Flag("intervals", "Such as 0.8=lower:upper.", "BOUNDS", MANY, _intervals, ["--interval"]),
    Flag("level", "The coverage of an interval whose columns do not say it.", "SHARE", float),
    Flag("samples", "Columns of draws, or one of lists.", "COLUMNS", MANY, _items),
    Flag("probability", "That of an event, or of each class, such as cat=p_cat,dog=p_dog.", "COLUMNS", MANY, _classes),
    Flag("mean", "A point forecast, or one for each model.", "COLUMNS", MANY, _items),
    Flag("shortfall", "Such as 0.975=es, beside --quantiles 0.975=var.", "LEVELS", MANY, _shortfalls),
)
TESTING = (
    Flag("alpha", "The error rate. The default is 0.05.", "SHARE", float),
    Flag("run_length", "Also detect changes, with this many steps between false alarms on average.", "STEPS", float),
    Flag("threads", "The most threads for betting.", "N", int),
)
AUDITING = (
    Flag(
        "features",
        "Columns known at the origin, and built-ins such as 'weekday()'. '' for none.",
        "NAMES",
        MANY,
        _features,
        ["--feature"],
    ),
    Flag(
        "skeptic",
        "Such as ONS or 'OGD(rate=0.1)'. The default is Portfolio.",
        "CALL",
        str,
        lambda text: build(text, skeptics),
    ),
    Flag("interactions", "Also bet on pairs of features.", "", bool),
    Flag("side", "Bet only on this fault: 'too low' or 'too high'.", "FAULT"),
    Flag("pool", "Let each series also bet with what its fleet has learned.", "", bool),
    Flag("weight", "Volume or cost, by which findings are ranked."),
    Flag("tolerance", "How far a hit rate may be from its level.", "SHARE", float),
    Flag("resolution", "The step between possible outcomes. 0 compares even counts exactly.", "STEP", float),
)
SETTLING = (
    Flag("group", "Divides the series into fleets, each with a verdict."),
    Flag("missing", "What a missing outcome does. The default is tie, or in a confirmation skip.", "tie|skip|zero"),
    Flag("censored", "True where the real outcome was at least the recorded one, as when a shelf sold out."),
    Flag("exclude", "True for rows to leave out. It must not depend on the outcome."),
)
COMPARING = (
    Flag("champion", "The forecaster in use: a column, a model, or such as 0.1=q10,0.9=q90.", "NAME", str, _rival),
    Flag("challenger", "The new forecaster, in the same form.", "NAME", str, _rival),
    Flag("loss", "For probabilities or means. The default is pinball.", "pinball|brier|squared"),
    Flag(
        "repair",
        "Instead of those two, a file from audit --propose.",
        "PATH",
        str,
        _repair,
        is_path=True,
        gives="challenger",
    ),
)
CONFIRMING = (
    Flag("reference", "Earlier outcomes, among whose residuals the new ones are ranked.", "PATH", is_path=True),
    Flag("seed", "Breaks ties among those ranks. The default is 0.", "N", int),
    Flag("source", "Such as \"Normal(mean='mu', sd='sigma')\".", "CALL", str, lambda text: build(text, sources)),
    Flag("correction", "Such as \"MeanShift(0.45, along='g')\".", "CALL", str, lambda text: build(text, corrections)),
)
PRINTING = (
    Flag("format", "What to print. The default is text.", "text|json|csv"),
    Flag("progress", "Show progress even if standard error is no terminal.", "", bool),
)
WRITING = (
    Flag("report", "Write an HTML report.", "PATH", is_path=True),
    Flag("output", "Write results to a .json, .csv or .parquet file.", "PATH", also=["-o"], is_path=True),
    Flag("metrics", "Write gauges in the text format of Prometheus.", "PATH", is_path=True),
    Flag("table", "The table for CSV and Parquet. The default is series.", "NAME"),
)
MONITORING = (
    Flag("job", "What a new monitor does, if its other options do not say. The default is audit.", "NAME"),
    Flag("window", "How far back rows may still arrive or change. The default is 7, or four days.", "STEPS", int),
    Flag("wait", "Make the window at least this long.", "STEPS", int),
    Flag("flush", "Take every outcome so far as final.", "", bool),
    Flag(
        "horizons",
        "Every horizon, if some may come only after the first week.",
        "STEPS",
        MANY,
        lambda values: [*map(_horizon, _items(values))],
    ),
    Flag("keep_paths", "Series whose rows are kept, for plots of their evidence.", "IDS", MANY, _items),
    Flag(
        "stale_after", "The feed is stale if its outcomes are older than this, not if it brings nothing new.", "36h|3d"
    ),
)
PROPOSE = Flag("propose", "Write a repair of what was found, for compare --repair.", "PATH", is_path=True)
COST = Flag("cost", "What a unit too few and a unit too many cost, for the savings of a repair.", "9,1", MANY, _costs)
STATE = Flag("state", "Where the monitor is kept.", "FOLDER", is_path=True)
IDS = Flag("id", "A series. Repeat it for more, and put commas between the parts of a key.", "KEY", MANY)
FORGET = Flag("forget", "Also forget how far they had got, so that earlier rows are taken again.", "", bool)
ALL = Flag("all", "Every series.", "", bool)
ONE_MODEL = Flag("model", "Only this model.", "NAME")
CONFIG = Flag("config", "A TOML file of options. Flags override it.", "PATH")
#: The key of a TOML file that stands for the paths on the command line.
DATA = Flag("forecasts", "", is_path=True)
EVERY = {
    flag.name: flag
    for group in (
        TABLES,
        KEYS,
        FORECASTS,
        TESTING,
        AUDITING,
        SETTLING,
        COMPARING,
        CONFIRMING,
        PRINTING,
        WRITING,
        MONITORING,
    )
    for flag in group
}


def values_of(flags: Sequence[Flag], given: Mapping[str, Any]) -> dict[str, Any]:
    """The values that were given, by flag or else in the TOML file. That may also serve other commands."""
    known = {flag.name: flag for flag in (*flags, DATA) if flag is not CONFIG}
    ignored = [flag.name for flag in (*WRITING, PROPOSE, COST, STATE, *MONITORING) if flag not in flags]
    values = _from_file(given["config"], known, ignored) if given.get("config") else {}
    for name, value in given.items():
        if name in known and value is not None and value is not False:
            values[name] = tuple(value) if isinstance(value, list) else value
    for name in values:
        if known[name].gives in values:
            raise InputError(f"pass {name}= or {known[name].gives}=, not both")
    return values


def settings(flags: Sequence[Flag], values: Mapping[str, Any]) -> dict[str, Any]:
    """The library's options for those values."""
    known = {flag.name: flag for flag in (*flags, DATA)}
    return {known[name].option: known[name].convert(value) for name, value in values.items()}


def _from_file(path: str, known: Mapping[str, Flag], ignored: Sequence[str]) -> dict[str, Any]:
    try:
        with blaming(path):
            table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise InputError(f"cannot read {path} as TOML: {error}") from None
    values = {}
    for key, value in table.items():
        if (name := key.lower().replace("-", "_")) in ignored:
            continue
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise InputError(
                f"{path} has {key!r}, which is no option here" + "".join(f"; try {one!r}" for one in close)
            )
        if known[name].is_path:
            paths = value if isinstance(value, list) and known[name] is DATA else [value]
            if not all(isinstance(one, str) for one in paths):
                raise InputError(f"{key} in {path} must be a path or a glob, got {value!r}")
            paths = [one if is_url(one) else str(Path(path).parent / at_home(one)) for one in paths]
            value = paths if known[name] is DATA else paths[0]
        values[name] = value
    return values


def in_terms_of_flags(message: str) -> str:
    """An error from the library names Python's options."""
    message = re.sub(r"quantiles=\{.*?\}", "--quantiles 0.9=q90,...", message).replace("runs=True", "--runs")
    message = re.sub(r"quantiles=\[(.*?)\]", lambda levels: f"--quantiles {levels[1].replace(' ', '')}", message)
    message = re.sub(r"models=\[('.*?')\]", r"--models \1", message)

    message = message.replace(", or pass overwrite=True to lose it", "")

    def flag(match: re.Match[str]) -> str:
        name, value = match[1], match[2]
        return EVERY[name].spelling + (f" {value}" if value else "")

    return re.sub(rf"(?<=[ (])({'|'.join(EVERY)})=([\w'\"]?)(?![\w.]*[/\\])", flag, message)
