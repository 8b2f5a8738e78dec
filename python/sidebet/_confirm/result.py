"""The tables and summary of a confirmation."""

from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from .._engine import NEVER, Array, Rule
from .._part import Part
from .._results import Result
from .._words import as_text, how_far, plural
from ..corrections import BeyondTolerance
from .options import ConfirmOptions

if TYPE_CHECKING:
    from .._report.page import Page

DECISIONS = "confirmed", "refuted", "inconclusive"
#: Outliers beyond this share of the rows used are more than stray readings.
_MOST_STRAYS = 0.2


def decisions(series: Array) -> Array:
    """The boundary that each series crossed first, as an index into "confirmed", "refuted" and "inconclusive"."""
    confirmed, refuted = series["crossed_at"], series["refuted_at"]
    first = (confirmed != NEVER) & ((refuted == NEVER) | (confirmed <= refuted))
    return np.where(first, 0, np.where(refuted != NEVER, 1, 2))


class ConfirmResult(Result[ConfirmOptions, Rule]):
    """What a confirmation found. Print it for a summary. The tables are described in `docs/confirm.md`."""

    TABLES = (*Result.TABLES, "components", "crossings")

    @property
    def series(self) -> pl.DataFrame:
        """One row per series: `n`, `log_e`, `p_value`, `confirmed_at`, `refuted_at`, `decision` and `flagged`."""
        return self._once("series", self._series)

    @property
    def components(self) -> pl.DataFrame:
        """One row per series and `component` of a mixture: `correction`, `weight`, `log_e` and `estimate`.

        It is a diagnostic: picking the best row voids the error rate.
        """
        return self._once("components", self._components)

    @property
    def crossings(self) -> pl.DataFrame:
        """One row per series ever confirmed: `confirmed_at`, `log_e` then, and the `largest_step` on the way."""
        return self._once("crossings", self._crossings, like="series").drop_nulls("confirmed_at")

    def summary(self) -> str:
        return as_text([self._title(), *self._verdicts(), *self._notes(self._advice())])

    @property
    def _has_lower_boundary(self) -> bool:
        # A mixture, or a test with overlap, is refuted on other accounts than the one whose path is shown.
        plan = self._plan
        is_plain = len(plan.options.comparison.components) == 1 and plan.steps == [1]
        return is_plain and plan.rules[None].core.can_refute()

    def _title(self) -> str:
        comparison = self._plan.options.comparison
        count = len(comparison.components)
        correction = comparison.correction if count <= 3 else f"a mixture of {count} corrections"
        against = "" if comparison.source is None else f" against a {type(comparison.source).__name__} source"
        return f"Test of {correction}{against}, {how_far(list(self._plan.schedule.steps), self.mapping.lag)}"

    def _verdict(self, part: Part[Rule]) -> Iterator[str]:
        rule, comparison = part.rule, self._plan.options.comparison
        series, alpha = part.reports["series"], f"{100 * rule.alpha:g}%"
        decided, total = decisions(series), len(series)
        confirmed, refuted, _ = np.bincount(decided, minlength=3)
        if total > 1 or part.model is not None:
            yield f"{part.headline} (false discovery rate at most {alpha})."
        if confirmed:
            tolerant = {isinstance(one, BeyondTolerance) for _, one in comparison.components}
            rival = " or ".join("the tolerated change" if kind else "the source" for kind in sorted(tolerant))
            who = "the correction" if len(comparison.components) == 1 else "the mixture as a whole"
            yield f"Confirmed in {confirmed:,} series: {who} predicts better than {rival}."
            yield "  That does not show that it is right, or name the cause: another kind of change can confirm it too."
            sudden = (series["largest_step"] > series["log_e_at_confirmation"] / 2)[decided == 0].sum()
            if sudden:
                yield f"  In {sudden:,} of them one observation supplied most of the evidence. Check it for an outlier."
            if later := (series["refuted_at"][decided == 0] != NEVER).sum():
                yield f"  {later:,} of them were refuted later, so neither predictive is right there throughout."
        if refuted:
            yield f"Refuted in {refuted:,} series: the corrected predictive, taken as a whole, is wrong there."
            if later := (series["crossed_at"][decided == 1] != NEVER).sum():
                yield f"  {later:,} of them were confirmed later, so neither predictive is right there throughout."
        if (far := np.count_nonzero(series["outliers"] > _MOST_STRAYS * (series["n"] + 1.0))) > 0:
            yield (
                f"In {far:,} series, many outcomes are far beyond anything that the source or the correction allows, "
                "and got no bet. If they are real, both are wrong. Check their unit, and for codes such as -999."
            )
        if len(rows := series["n"][decided == 2]):
            median = plural(int(np.median(rows)), "row")
            yield f"No evidence either way in {len(rows):,} series, on a median of {median}."
        yield from part.staleness()

    def _page(self) -> "Page":
        from .._report.confirm import page

        return page(self)

    def _causes(self, part: Part[Rule], series: Array) -> dict[str, Any]:
        components = self._plan.options.comparison.components
        return {"correction": pl.Series([str(one) for _, one in components])[series["cause"] % len(components)]}

    def _advice(self) -> Iterator[str]:
        if any(part.reports["series"]["missing_outcome"].any() for part in self._parts):
            yield "Missing outcomes are skipped, which assumes that they are missing at random."
        if any(self._plan.options.comparison.learned):
            yield "A learned correction shows that the source is wrong. Test its estimate on fresh data before use."
        if (reference := self._plan.options.reference) is not None:
            yield (
                f"Residuals are ranked among {reference}, with ties broken by seed {self._plan.options.seed}. A "
                "confirmation shows a change since then. Nothing is refuted."
            )
        elif not self._plan.rules[None].core.can_refute():
            yield "Refutation is off: it needs a fixed, positive tilt with an exact normaliser."

    def _axes(self, rule: Rule) -> dict[str, list[pl.Series]]:
        count = len(self._plan.options.comparison.components)
        return {"series": [], "components": [pl.Series("component", range(count))]}

    def _reasons(self) -> dict[str, str]:
        return {
            "missing_outcome": "missing outcome",
            "missing_input": "missing input",
            "impossible": "outcome that the source gave probability 0, used",
            "outliers": "outcome that no predictive in the test could have given",
        }

    def _series(self, part: Part[Rule]) -> dict[str, Any]:
        series = part.sorted("series")
        return {
            "n": series["n"].astype(np.int64),
            "log_e": series["log_e"],
            "p_value": series["p_value"],
            "confirmed_at": self._times("", series["crossed_at"]),
            "refuted_at": self._times("", series["refuted_at"]),
            "decision": pl.Series(DECISIONS)[decisions(series)],
            "flagged": part.rule.flagged(series),
        }

    def _crossings(self, part: Part[Rule]) -> dict[str, Any]:
        series = part.sorted("series")
        crossed = self._times("", series["crossed_at"])
        return {
            "confirmed_at": crossed,
            "log_e": series["log_e_at_confirmation"],
            "largest_step": series["largest_step"],
        }

    def _components(self, part: Part[Rule]) -> dict[str, Any]:
        components, estimates = part.sorted("components"), part.sorted("estimates")
        comparison, (count, width) = self._plan.options.comparison, components.shape
        by_component = [
            pl.Series(np.ascontiguousarray(estimates[:, start:end]))
            if start < end
            else pl.repeat(None, count, eager=True)
            for start, end in pairwise(np.cumsum([0, *comparison.learned]))
        ]
        rows = np.arange(count * width)
        return {
            "correction": pl.Series([str(one) for _, one in comparison.components])[rows % width],
            "weight": np.tile([weight for weight, _ in comparison.components], count),
            "log_e": components["log_e"],
            "estimate": pl.concat(one.cast(pl.List(pl.Float64)) for one in by_component)[
                rows % width * count + rows // width
            ],
        }
