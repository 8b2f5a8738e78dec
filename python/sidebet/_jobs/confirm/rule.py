"""A source and a correction as the core runs them."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..._base.checks import column_name, number
from ..._base.engine import Axes, Rule
from ..._core import InputError
from ...corrections import Correction
from ...sources import Categorical, Source

#: The columns of `Reference` in the crate.
PLACEMENT = "cell", "draw", "position", "gaps"


class Predictives:
    """A source and the corrections compared with it. The panel has the outcome first, and then `columns`."""

    def __init__(self, source: Source | None, correction: Correction) -> None:
        if not isinstance(source, Source | None):
            raise InputError(f"source must be one of sidebet.sources, got {source!r}")
        if not isinstance(correction, Correction):
            raise InputError(f"correction must be one of sidebet.corrections, got {correction!r}")
        self.source = source
        self.correction = correction
        self.components = correction.components()
        self._positions: dict[str, int] = {}
        self.encoded_source = {"kind": "other"} if source is None else source.for_core(self._encode)
        self.encoded = [one.for_core(source, self._encode) for _, one in self.components]
        self.columns = list(self._positions)

    def _encode(self, name: str, value: object) -> dict[str, Any]:
        if not isinstance(value, str):
            return {"constant": number(f"{name}, unless it names a column,", value)}
        return {"column": self._positions.setdefault(column_name(name, value), 1 + len(self._positions))}

    def check_missing(self, missing: str | None) -> None:
        if missing == "zero" and (isinstance(self.source, Categorical) or self.stand_in is not None):
            raise InputError("missing='zero' needs a source whose outcomes are numbers")

    @property
    def learned(self) -> list[int]:
        """How many coefficients each component learns."""
        return [len(one["along"]) if one["kind"] == "learned" else 0 for one in self.encoded]

    @property
    def stand_in(self) -> str | None:
        """If the caller has worked out every payoff, a column that is present just where the outcome is."""
        positions = [one.get("log_tilt", one.get("corrected")) for one in self.encoded]
        return None if None in positions or positions[0] is None else self.columns[positions[0] - 1]

    @property
    def payoffs(self) -> list[str]:
        """The columns that the caller works out from a row's outcome."""
        positions = {one.get("log_normaliser", {}).get("column") for one in self.encoded}
        positions |= {one.get(part) for one in self.encoded for part in ("log_tilt", "corrected", "source")}
        return [name for name, position in self._positions.items() if position in positions]


class ConfirmRule(Rule):
    """If it `is_ranked`, the four columns that place each row in a reference come last in the panel."""

    def __init__(
        self,
        predictives: Predictives,
        alpha: float,
        steps: Sequence[int] = (1,),
        run_length: float | None = None,
        *,
        is_ranked: bool = False,
    ) -> None:
        self._components = len(predictives.components)
        placement = {name: position for position, name in enumerate(PLACEMENT, 1 + len(predictives.columns))}
        weighted = zip(predictives.components, predictives.encoded, strict=True)
        options = {
            "outcome": 0,
            "source": predictives.encoded_source,
            "components": [{"weight": weight, "correction": encoded} for (weight, _), encoded in weighted],
            "horizons": list(steps),
            "alpha": number("alpha", alpha),
            "run_length": None if run_length is None else number("run_length", run_length),
            "reference": placement if is_ranked else None,
        }
        super().__init__("confirm", options)

    def axes(self, horizons: Sequence[int]) -> Axes:
        return {"series": {}, "components": {"component": range(self._components)}}

    @property
    def reasons(self) -> Mapping[str, str]:
        return {
            "missing_outcome": "missing outcome",
            "missing_input": "missing input",
            "impossible": "outcome that the source gave probability 0, used",
            "outliers": "outcome that no predictive in the test could have given",
        }
