"""The tables and summary of a comparison."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from .._engine import NEVER, Array
from .._part import Part
from .._results import Result
from .._verdicts import Verdicts
from .._words import as_text, first_few, how_far, plural, rounded
from .options import CompareOptions
from .rule import CompareRule, mean_losses, total_losses

if TYPE_CHECKING:
    from .._report.page import Page


class CompareResult(Result[CompareOptions, CompareRule]):
    """What a comparison found. Print it for a summary. The tables are described in `docs/compare.md`."""

    TABLES = ("series", "skipped", "unjudged", "joins", "losses", "fleet")

    @property
    def series(self) -> pl.DataFrame:
        """One row per series: the evidence for each forecaster, which is `preferred`, and their mean losses."""
        return self._once("series", self._series)

    @property
    def losses(self) -> pl.DataFrame:
        """One row per series, `horizon` and `quantile`: `n` and the mean losses observed. It is no test."""
        return self._once(
            "losses", lambda part: {"n": part.sorted("losses")["n"].astype("i8"), **mean_losses(part.sorted("losses"))}
        )

    @property
    def fleet(self) -> pl.DataFrame:
        """One row per group: the same test on the total loss of all its series, however they depend on each other."""
        return self._cached("fleet", self._fleet)

    def summary(self) -> str:
        return as_text([self._title(), *self._verdicts(), *self._notes(self._advice())])

    @property
    def _names(self) -> list[str]:
        """The challenger's and the champion's."""
        if (repair := self._plan.options.repair) is not None:
            return ["the repair", repair.model or "the original"]
        return [
            f"the {name}" if name in ("champion", "challenger") else str(name)
            for name in reversed(list(self.mapping.models))
        ]

    def _title(self) -> str:
        levels, horizons = self._plan.rules[None].levels, list(self._plan.schedule.steps)
        at = f"quantile {levels[0]:g}" if len(levels) == 1 else f"{len(levels)} quantiles"
        ahead = how_far(horizons, self.mapping.lag)
        return f"Comparison of {' with '.join(self._names)} in pinball loss on {self.mapping.outcome}, {at}, {ahead}"

    def _verdict(self, part: Part[CompareRule]) -> Iterator[str]:
        (new, old), series, sides = self._names, part.reports["series"], self._sides(part)
        yield (
            f"Better so far: {new} in {sides[0].sum():,} of {len(part):,} series, and {old} in {sides[1].sum():,}"
            + (f" (false discovery rate at most {100 * part.rule.alpha:g}% each)." if np.any(sides) else ".")
        )
        rows, before, after = (math.fsum(sums) for sums in total_losses(part.reports).values())
        if before:
            change = f"{100 * abs(after / before - 1):.3g}% {'lower' if after <= before else 'higher'}"
            ours, theirs = (f"{rounded(total / rows, 4):,g}" for total in (after, before))
            if series["censored"].any():
                yield (
                    f"Mean loss on the outcomes as recorded: {ours} for {new} and {theirs} for {old}. Censored "
                    "outcomes flatter the lower forecasts there, but not in the verdicts."
                )
            else:
                yield f"Mean loss observed: {ours} for {new} and {theirs} for {old}, so {change}."
        yield from self._fleet_lines(part)
        if len(undecided := series["n"][~sides[0] & ~sides[1]]):
            median = plural(int(np.median(undecided)), "row")
            yield f"No evidence either way in {len(undecided):,} series, on a median of {median}."
        yield from part.staleness()

    def _fleet_lines(self, part: Part[CompareRule]) -> Iterator[str]:
        fleets = Verdicts(self, part)
        winners = [fleets.flagged(side) for side in (0, 1)]
        for side, (name, won) in enumerate(zip(self._names, winners, strict=True)):
            if won and self.mapping.group is not None:
                groups = first_few(fleets.names(won).sort().to_list())
                yield f"In total loss, {name} is better in {len(won):,} of {len(fleets.ledgers):,} groups: {groups}."
            elif won:
                since = self._when(fleets.ledgers[won[0]].crossed_at[side])
                yield f"In total loss over all series, {name} is better, as was first shown at {since}."
        if fleets.ledgers and not any(winners):
            yield "No evidence either way about the total loss over all series."
        if sum(map(len, winners)) < max(len(fleets.ledgers), 1):
            yield from fleets.handicaps()

    def _advice(self) -> Iterator[str]:
        (part,), options = self._parts, self._plan.options
        if part.reports["series"]["missing_outcome"].any():
            yield (
                "Missing outcomes are skipped, so the verdict is about the outcomes that were recorded."
                if options.skips_missing
                else "A missing outcome counts against both forecasters, which hides a small difference. If outcomes "
                "go missing at random, pass missing='skip'."
            )
        losses = part.reports["losses"]
        if np.array_equal(losses["champion"], losses["challenger"]):
            yield (
                "The two had the same loss throughout."
                if losses["n"].any()
                else "No row has both forecasts and an outcome."
            )

    def _page(self) -> "Page":
        from .._report.compare import page

        return page(self)

    def _lines(self, part: Part[CompareRule], series: int) -> tuple[pl.Series, dict[str, Array]]:
        _, times, log_e = part.rule.trace(self._replay(part, np.array([series])), "series", "champion")
        lines = {f"for {name}": path for name, path in zip(self._names, log_e.reshape(-1, 2).T, strict=True)}
        return self._times(self.mapping.time, times), lines

    def _axes(self, rule: CompareRule) -> dict[str, list[pl.Series]]:
        tests = [pl.Series("horizon", list(self._plan.schedule.steps)), pl.Series("quantile", rule.levels)]
        return {"series": [], "champion": [], "losses": tests}

    def _reasons(self) -> dict[str, str]:
        tied = ", counted against both" * (not self._plan.options.skips_missing)
        return {
            "excluded": "excluded",
            "missing_forecast": "missing forecast",
            "missing_outcome": f"missing outcome{tied}",
            "censored": "censored outcome, counted against the lower forecast",
        }

    def _sides(self, part: Part[CompareRule]) -> list[Array]:
        """Where the challenger is flagged, and where the champion is."""
        return [part.flagged, part.rule.flagged(part.reports["champion"])]

    def _series(self, part: Part[CompareRule]) -> dict[str, Any]:
        reports = part.reports if part.order is None else part.reports[part.order]
        sides = [
            self._evidence(reports[name]) | {"flagged": part.rule.flagged(reports[name])}
            for name in ("series", "champion")
        ]
        gains = (reports["losses"]["champion"] - reports["losses"]["challenger"]).sum(1)
        driver = np.where(reports["series"]["crossed_at"] == NEVER, gains.shape[1], gains.argmax(1))
        return {
            "n": reports["series"]["n"].astype(np.int64),
            **sides[0],
            "driver": pl.Series([*(f"q{level:g}" for level in part.rule.levels), None])[driver],
            **_for_champion(*sides),
            **mean_losses(total_losses(reports)),
        }

    def _fleet(self) -> pl.DataFrame:
        fleets, totals = Verdicts(self, self._parts[0]), total_losses(self._parts[0].reports)
        order = np.argsort(fleets.members, kind="stable")
        cuts = np.flatnonzero(np.diff(fleets.members[order])) + 1
        # Exact sums, since the order of the series depends on how the table was divided.
        sums = {name: np.array([*map(math.fsum, np.split(values[order], cuts))]) for name, values in totals.items()}
        return fleets.table(**_for_champion(fleets.evidence(), fleets.evidence(1, "champion")), **mean_losses(sums))


def _for_champion(challenger: dict[str, Any], champion: dict[str, Any]) -> dict[str, Any]:
    preferred = np.where(challenger["flagged"], 0, np.where(champion["flagged"], 1, 2))
    return {
        "preferred": pl.Series(["challenger", "champion", None])[preferred],
        "champion_log_e": champion["log_e"],
        "champion_p_value": champion["p_value"],
        "champion_preferred_at": champion["rejected_at"],
    }
