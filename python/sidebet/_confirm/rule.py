"""A source and a correction as the core runs them, and the layout of the reports that come back."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from .. import _core
from .._checks import column_name, number
from .._core import InputError
from .._engine import CHANGES, EVIDENCE, SPAN, Rule
from ..corrections import Correction
from ..sources import Source

# This mirrors `SeriesReport` in src/correction/report.rs.
_COUNTS = [(name, "u4") for name in ("n", "missing_outcome", "missing_input", "impossible", "outliers", "padding")]
_CROSSINGS = [("refuted_at", "i8"), ("log_e_at_confirmation", "f8"), ("largest_step", "f8")]
_SERIES = np.dtype([*EVIDENCE, *_CROSSINGS, *SPAN, *CHANGES, *_COUNTS])


class Comparison:
    """What is compared. Column 0 of the panel is the outcome, and `columns` follow it."""

    def __init__(self, source: Source | None, correction: Correction) -> None:
        if not isinstance(source, Source | None):
            raise InputError(f"source must be one of sidebet.sources, got {source!r}")
        if not isinstance(correction, Correction):
            raise InputError(f"correction must be one of sidebet.corrections, got {correction!r}")
        self.source, self.correction, self.components = source, correction, correction._components()
        self._positions: dict[str, int] = {}
        self._source = {"kind": "other"} if source is None else source._options(self._encode)
        self.encoded = [one._options(source, self._encode) for _, one in self.components]
        self.columns = list(self._positions)

    def _encode(self, name: str, value: object) -> dict[str, Any]:
        if not isinstance(value, str):
            return {"constant": number(f"{name}, unless it names a column,", value)}
        return {"column": self._positions.setdefault(column_name(name, value), 1 + len(self._positions))}

    @property
    def learned(self) -> list[int]:
        """How many coefficients each component learns."""
        return [len(one["along"]) if one["kind"] == "learned" else 0 for one in self.encoded]

    @property
    def given(self) -> str | None:
        """If the caller has worked out every payoff, a column that is present just where the outcome is."""
        positions = [one.get("log_tilt", one.get("corrected")) for one in self.encoded]
        return None if None in positions or positions[0] is None else self.columns[positions[0] - 1]

    @property
    def worked_out(self) -> list[str]:
        """The columns that the caller works out from a row's outcome."""
        positions = {one.get("log_normaliser", {}).get("column") for one in self.encoded}
        positions |= {one.get(part) for one in self.encoded for part in ("log_tilt", "corrected", "source")}
        return [name for name, position in self._positions.items() if position in positions]

    def rule(
        self, alpha: float, horizons: Sequence[int] = (1,), run_length: float | None = None, *, ranked: bool = False
    ) -> Rule:
        """If `ranked`, the four columns of a reference come last."""
        ranks = {name: at for at, name in enumerate(("cell", "draw", "position", "gaps"), 1 + len(self.columns))}
        pairs = zip(self.components, self.encoded, strict=True)
        options = {
            "outcome": 0,
            "source": self._source,
            "components": [{"weight": weight, "correction": one} for (weight, _), one in pairs],
            "horizons": list(horizons),
            "alpha": number("alpha", alpha),
            "run_length": None if run_length is None else number("run_length", run_length),
            "reference": ranks if ranked else None,
        }
        components = ("components", [("log_e", "f8")], (len(self.components),))
        report = np.dtype([("series", _SERIES), components, ("estimates", "f8", (sum(self.learned),))])
        return Rule(_core.Rule.confirmation(json.dumps(options)), report, alpha)
