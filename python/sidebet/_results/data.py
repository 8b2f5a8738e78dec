"""All that a result knows, as plain data. Tables, summaries, plots and pages are made from it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from .._base.engine import Rule
from .._core import InputError
from .._schema.ids import totals_among
from .._schema.row_counts import RowCounts
from .._update.job import AnyJob
from .._update.plan import Plan
from .._update.played import Played
from .model import ModelResult


class ResultData[J: AnyJob, R: Rule]:
    def __init__(self, played: Played) -> None:
        self.plan: Plan[J, R] = played.plan
        self.mapping = played.plan.mapping
        self.keys = played.keys
        self.history = played.history
        #: By the name of each rule: a report on each series.
        self.reports = played.reports
        self._played = played

    @cached_property
    def row_counts(self) -> RowCounts:
        """Those of the update, with a note on any series that looks like a row of totals."""
        row_counts = self._played.row_counts
        return replace(row_counts, notes=[*row_counts.notes, *totals_among(self.keys)])

    @cached_property
    def models(self) -> list[ModelResult[J, R]]:
        model_result = partial(ModelResult, plan=self.plan, history=self.history)
        reports = self.reports
        column = self.mapping.model
        if column is None:
            every = np.arange(max(self.keys.height, 1))
            return [
                model_result(name=name, rule_name=name, keys=self.keys, reports=reports[name], positions=every)
                for name in self.plan.rules
            ]
        names = self.keys[column].cast(pl.String).to_frame("name")
        groups = names.with_row_index().group_by("name").agg("index").sort("name")
        keys = self.keys.drop(column)
        models = []
        for name, index in zip(groups["name"], groups["index"], strict=True):
            own = np.asarray(index)
            own_keys = keys[own] if keys.width else keys
            models.append(
                model_result(name=name, rule_name=None, keys=own_keys, reports=reports[None][own], positions=own)
            )
        return models

    def model(self, name: str | None) -> ModelResult[J, R]:
        """The model of that name, or else the one with the most series flagged."""
        if name is None:
            return max(self.models, key=lambda model: model.flagged.sum())
        for model in self.models:
            if model.name == name:
                return model
        raise InputError(f"model must be one of {[model.name for model in self.models]}, got {name!r}")

    def stacked(self, name: str, build: Callable[[ModelResult[J, R]], pl.DataFrame]) -> pl.DataFrame:
        """A table with the rows of each model in turn. Those are built when they are first asked for."""
        return pl.concat(model.cached(name, build) for model in self.models)

    @property
    def skipped(self) -> dict[str, int]:
        """How many rows were left out or treated specially, by reason. Models that share rows count them once."""
        rule = next(iter(self.plan.rules.values()))
        counts = {
            reason: max(int(reports["series"][name].sum()) for reports in self.reports.values())
            for name, reason in rule.reasons.items()
        }
        return {reason: int(rows) for reason, rows in (counts | self.row_counts.left_out).items() if rows}


AnyData = ResultData[Any, Any]
