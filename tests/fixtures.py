"""The monitors whose saved states are kept in `states`. Run this once to add those of a new format version."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import sidebet as sb
from sidebet._base.saved_format import VERSION

STATES = Path(__file__).parent / "states"
c = sb.corrections
MONITORS = {
    "audit": (
        sb.AuditMonitor,
        {"features": ["promo", sb.features.category("shelf", levels=3), sb.features.previous_hit()], "wait": 2},
    ),
    "ons": (sb.AuditMonitor, {"features": ["promo"], "skeptic": sb.skeptics.ONS(), "quantiles": [0.9]}),
    "pooled": (sb.AuditMonitor, {"features": ["promo"], "pool": True, "group": "unique_id", "weight": "shelf"}),
    "confirm": (
        sb.ConfirmMonitor,
        {"source": sb.sources.Normal(0, 1), "correction": c.Mixture([c.MeanShift(1), c.LearnedShift(along="promo")])},
    ),
    "calibrated": (sb.ConfirmMonitor, {"source": sb.sources.Normal(0, 1), "correction": c.MeanShift(1), "horizon": 1}),
    "compare": (sb.CompareMonitor, {"champion": "q0.1", "challenger": "q0.9", "quantile": 0.8}),
}
#: The options that stand for what were the defaults of format 2.
FORMER_DEFAULTS = {
    **{name: {"resolution": 0} for name in ("audit", "ons", "pooled")},
    "confirm": {"correction": c.Mixture([c.MeanShift(1), c.LearnedShift(along="promo", prior=1.0, bound=1.5)])},
}
CUT = date(2024, 2, 20)


def table(name=None):
    """Made by arithmetic alone, so that it never changes."""
    series, step, ahead = np.indices((2, 80, 1 if name == "calibrated" else 2)).reshape(3, -1)
    day = date(2024, 1, 1) + pl.duration(days=pl.Series(step))
    columns = {"y": (step * 37 + series * 11) % 23 / 8 - 0.5, "promo": step % 5 == 0, "shelf": step % 4}
    return pl.DataFrame(
        {"unique_id": np.array(["007", "7"])[series], **columns, "q0.1": -0.4, "q0.9": 0.9}
    ).with_columns(ds=day, cutoff=day - pl.duration(days=pl.Series(1 + ahead)))


#: A monitor with horizons so long that it has queues. Its state of format 2 has had the first 1,500 steps.
LONG_OPTIONS = {"quantiles": {0.5: "q"}, "horizon": "h", "features": []}


def long_horizons(steps):
    step, ahead = np.indices((steps, 3)).reshape(2, -1)
    return pl.DataFrame({"t": step, "h": np.array([1, 700, 800])[ahead], "y": step * 37 % 23 / 8 - 0.3, "q": 0.0})


def begun(name, **more):
    """With rows settled, held and pending, and alarms announced."""
    make, options = MONITORS[name]
    options = options | more
    options = options | ({} if name == "compare" else {"run_length": 40})
    options |= {"reference": pl.DataFrame({"y": np.arange(100) / 25 - 2})} if name == "calibrated" else {}
    monitor, ds = make(**options, keep_paths=None if name == "pooled" else ["7"]), pl.col("ds")
    is_known = (ds <= CUT) & (ds.dt.ordinal_day() != 50 if name == "audit" else True)
    monitor.update(table(name).filter(pl.col("cutoff") <= CUT).with_columns(y=pl.when(is_known).then("y")))
    monitor.announce()
    monitor.acknowledge(["7"])
    return monitor


if __name__ == "__main__":
    for name in MONITORS:
        begun(name).save(STATES / f"version-{VERSION}" / name)
        (STATES / f"version-{VERSION}" / name / "lock").unlink(missing_ok=True)
