"""A result as gauges, in the text format of Prometheus."""

from collections.abc import Mapping
from typing import Any

from .._jobs.audit.result import AuditResult
from .._jobs.result import AnyResult
from .._results.alarms import ACKNOWLEDGED, NEW, OPEN
from .._results.fleets import group_in


def metrics_of(result: AnyResult | None, facts: Mapping[str, Any]) -> bytes:
    """`facts` are those of a monitor, as its JSON has them. No gauge has a label for each series."""
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()

    def gauge(name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"sidebet_{name}", meaning, labels, registry=registry)

    gauge("last_run_timestamp_seconds", "When this file was written.").set_to_current_time()
    if "stale_feed" in facts:
        gauge("stale_feed", "1 if the feed is stale.").set(facts["stale_feed"])
    if result is None:
        return generate_latest(registry)

    gauge("series", "Series that are tested, over all models.").set(result.series_count)
    gauge("flagged_series", "Series that are flagged, over all models.").set(result.flagged_count)
    gauge("alarming_fleets", "Fleets that are flagged, and not just for waves of misses.").set(result.fleet_alarm_count)
    skipped = gauge("skipped_rows", "Rows that were left out or treated specially.", "reason")
    for reason, rows in result.skipped.iter_rows():
        skipped.labels(reason).set(rows)
    unjudged = gauge("unjudged_series", "Series that are stale, have too little data or have void evidence.", "status")
    for status, count in result.unjudged["status"].value_counts().iter_rows():
        unjudged.labels(status).set(count)

    if "alarms" in facts:
        alarms = gauge("alarms", "Alarms that stand.", "status")
        for status in NEW, OPEN, ACKNOWLEDGED:
            alarms.labels(status).set(facts["alarms"].filter(status=status).height)
    if isinstance(result, AuditResult):
        coverage = gauge(
            "coverage", "The share of a fleet's outcomes that a forecast covers.", "model", "group", "forecast", "of"
        )
        for row in result.latest.iter_rows(named=True):
            group = "" if result.mapping.group is None else group_in(row, result.mapping.group)
            labels = row.get("model", ""), group, row["forecast"]
            for of, share in ("expected", row["expected"]), ("latest", row["observed"]), ("usual", row["usual"]):
                if share is not None:
                    coverage.labels(*labels, of).set(share)
    return generate_latest(registry)
