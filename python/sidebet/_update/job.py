"""What an update needs to know of a job, such as an audit."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import polars as pl

from .._base.checks import whole
from .._base.engine import Engine, Rule
from .._core import InputError
from .._panel.columns import PanelColumn
from .._read.piece import FileOptions
from .._schema.mapping import ColumnMap
from .._schema.request import ColumnRequest, KeyOptions
from ..features import Feature
from .ledger import Ledger

_MOST_WINDOW = 10_000


@dataclass(frozen=True, kw_only=True)
class Options(KeyOptions, FileOptions):
    """The options that every job has, as the user gave them."""

    alpha: float = 0.05
    missing: str | None = None
    run_length: float | None = None
    threads: int | None = None
    # These three are for monitors.
    window: int | None = None
    wait: int = 0
    keep_paths: Any = None

    def __post_init__(self) -> None:
        KeyOptions.__post_init__(self)
        FileOptions.__post_init__(self)
        Engine.using(self.threads)
        whole("wait", self.wait, 0, _MOST_WINDOW)
        if self.window is not None:
            whole("window", self.window, 0, _MOST_WINDOW)
        if hasattr(self.keep_paths, "columns"):
            raise InputError("keep_paths takes a list of keys, such as the rows() of a frame with only the key columns")
        if isinstance(self.keep_paths, Iterator):
            object.__setattr__(self, "keep_paths", tuple(self.keep_paths))


#: Columns that the results of every job have.
RESULT_COLUMNS = "n", "log_e", "p_value", "flagged"


@dataclass(frozen=True)
class Job[O: Options, R: Rule](ABC):
    """A job with checked options. It says which columns it wants, and makes the rules that read them.

    The columns of its panels are the outcome, then those of `columns`, and then those of the features.
    """

    #: Its name in the core, in the saved format and on the command line.
    NAME: ClassVar[str]
    #: What messages call it, such as "an audit".
    NOUN: ClassVar[str]
    OPTIONS: ClassVar[type[Options]]
    #: What keeps the evidence about a fleet, if its series form any.
    LEDGER: ClassVar[type[Ledger] | None] = None

    options: O
    request: ColumnRequest

    @classmethod
    @abstractmethod
    def of(cls, options: O) -> Self:
        """Check the options in full, before any forecast is read."""

    @abstractmethod
    def columns(self, frame: pl.DataFrame, mapping: ColumnMap) -> list[PanelColumn]:
        """Its own columns of the panel, such as the forecasts."""

    @abstractmethod
    def rules(self, mapping: ColumnMap, steps: Sequence[int], features: Sequence[Feature]) -> Mapping[str | None, R]:
        """A rule for each model that has columns of its own, by its name. A rule that all rows share is named None."""

    def probes(self, mapping: ColumnMap) -> Sequence[Rule]:
        """If the core may refuse rows: rules with one horizon and no feature that do."""
        return []

    @property
    def is_pooled(self) -> bool:
        """Whether series bet with what their fleet has learned."""
        return False

    @property
    def can_survey_as_it_bets(self) -> bool:
        """Whether its rule can add up a fleet's rows in the pass that bets on them."""
        return False


AnyJob = Job[Any, Any]
