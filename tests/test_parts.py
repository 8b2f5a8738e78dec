"""Files read a part at a time, and Spark, give the result of one machine with everything in memory."""

import os
import shutil
import sys
import warnings
from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import COLUMN_FEATURES, KEYS, QUANTILES, assert_same, failed_examples, messy, run
from sidebet._update.partitions import local

t = pl.col("t")
FRAME = messy(0, series=40, steps=60, horizons=(1, 3), density=0.97).with_columns(
    id=pl.format("s{}", "id"),
    zone=pl.col("id") % 3,
    region=pl.format("{}{}", "region", pl.col("id") // 25),
    t=date(2024, 1, 1) + pl.duration(days=t),
)
FRAME = FRAME.with_columns(cutoff=t - pl.duration(days="h"))
AUDIT = {**KEYS, "quantiles": QUANTILES, "features": [*COLUMN_FEATURES, sb.features.previous_hit()], "group": "zone"}
CONFIRM = {**KEYS, "horizon": "h", "source": sb.sources.Normal("q0.5", 3), "correction": sb.corrections.MeanShift(1)}
COMPARE = {**KEYS, "horizon": "h", "quantile": 0.9, "champion": "q0.1", "challenger": "q0.9", "group": "zone"}
TABLES = "series", "tests", "features", "fleet", "findings", "unjudged"
ACTUALS = FRAME["id", "t", "y"].unique(maintain_order=True)
HALVES = FRAME.with_columns(y=pl.when(t < date(2024, 1, 20)).then("y")).filter(t < date(2024, 1, 23)), FRAME


def assert_as_one(found, expected, tables=TABLES):
    assert_same(found, expected, [*tables, "joins"])
    assert dict(found.skipped.rows()) == dict(expected.skipped.rows())


@pytest.fixture
def spilled(monkeypatch):
    """Makes every file large, and lists the tables that had to be divided through temporary files."""
    monkeypatch.setattr(local, "MOST_VALUES", 100)
    monkeypatch.setattr(local, "PARTITION_VALUES", 8000)
    tables, spill = [], local.LocalPartitions._spilled
    monkeypatch.setattr(local.LocalPartitions, "_spilled", lambda self, at: tables.append(at) or spill(self, at))
    return tables


@pytest.mark.parametrize("pool", [False, True])
@pytest.mark.parametrize("layout", ["one file by series", "files by series", "folders by date", "shuffled"])
def test_out_of_core(layout, pool, spilled, tmp_path):
    if layout == "folders by date":
        FRAME.write_parquet(tmp_path, partition_by="t")
    elif layout == "files by series":
        for number, part in enumerate(FRAME.iter_slices(700)):
            part.write_parquet(tmp_path / f"{number}.parquet")
    else:
        FRAME.sample(fraction=1, shuffle=layout == "shuffled", seed=0).write_parquet(tmp_path / "all.parquet")
    options = {**AUDIT, "origin": "cutoff", "pool": pool, "weight": "y"}
    found = sb.audit(tmp_path, **options)
    assert_as_one(found, sb.audit(FRAME, **options))
    assert spilled == ([] if "by series" in layout else [0])
    assert "What is wrong" in found._repr_html_()
    assert found.plot_hit_rates().axes


def test_large_actuals_a_small_context_and_a_confirmation(spilled, tmp_path):
    FRAME.drop("y").write_parquet(tmp_path / "forecasts.parquet")
    ACTUALS.write_csv(tmp_path / "actuals.csv")
    paydays = FRAME.select("t", payday=t.dt.day() < 4).unique()
    options = CONFIRM | {"correction": sb.corrections.MeanShift(1, where="payday")}
    found = sb.confirm(tmp_path / "forecasts.parquet", tmp_path / "actuals.csv", paydays, **options)
    assert_as_one(found, sb.confirm(FRAME.drop("y"), ACTUALS, paydays, **options), ["series"])
    assert spilled == [0, 1]
    with pytest.raises(sb.InputError, match="actuals has no value for any row"):
        sb.confirm(tmp_path / "forecasts.parquet", ACTUALS.head(9).with_columns(id=pl.lit("x")), **CONFIRM)


def test_a_numeric_context_and_zeros_that_only_another_part_shows_to_be_due(spilled, tmp_path):
    FRAME.drop("y", "price").write_parquet(tmp_path / "forecasts.parquet")
    prices, sales = FRAME["id", "t", "price"].unique(), ACTUALS.filter(pl.col("y") > 5)
    options = {**AUDIT, "features": ["price"], "horizon": "h", "missing": "zero"}
    found = sb.audit(tmp_path / "forecasts.parquet", sales, prices, **options)
    assert_as_one(found, sb.audit(FRAME.drop("y", "price"), sales, prices, **options))


def test_a_comparison_a_repair_and_a_reference(spilled, tmp_path):
    early, late = FRAME.filter(t < date(2024, 1, 25)), FRAME.filter(t >= date(2024, 1, 25))
    late.sample(fraction=1, shuffle=True, seed=0).write_parquet(path := tmp_path / "late.parquet")
    for options in COMPARE, {"challenger": sb.audit(early, **AUDIT, horizon="h").propose()}:
        assert_as_one(sb.compare(path, **options), sb.compare(late, **options), ["series", "losses", "fleet"])
    late.filter(h=1).write_parquet(path)
    options = CONFIRM | {"reference": early.filter(h=1)}
    assert_as_one(sb.confirm(path, **options), sb.confirm(late.filter(h=1), **options), ["series"])
    assert spilled == [0, 0]


@pytest.mark.parametrize("pool", [False, True])
def test_a_monitor_takes_large_files(pool, spilled, tmp_path):
    in_parts, at_once = (sb.AuditMonitor(**AUDIT, origin="cutoff", pool=pool, wait=1) for _ in range(2))
    for half in FRAME.head(500).with_columns(y=None).cast({"y": pl.Float64}), *HALVES, FRAME:
        half.write_parquet(tmp_path / "day.parquet")
        in_parts.update(tmp_path / "day.parquet")
        at_once.update(half)
        assert in_parts.announce().sort(pl.all()).equals(at_once.announce().sort(pl.all()))
        assert_as_one(in_parts.result(), at_once.result())


def test_large_forecasts_may_come_before_their_outcomes(spilled, tmp_path):
    FRAME.drop("y").write_parquet(tmp_path / "forecasts.parquet")
    monitors = [sb.AuditMonitor(**AUDIT, horizon="h") for _ in range(2)]
    for monitor, forecasts in zip(monitors, [tmp_path / "forecasts.parquet", FRAME.drop("y")], strict=True):
        monitor.update(forecasts)
        monitor.update(actuals=ACTUALS)
    assert_same(*(monitor.result() for monitor in monitors), TABLES)


def test_a_large_file_of_late_rows_gives_the_batch(spilled, tmp_path):
    monitor, is_late = sb.AuditMonitor(**AUDIT, horizon="h"), (t > date(2024, 1, 20)) & (pl.col("id") > "s2")
    monitor.update(FRAME.filter(~is_late))
    FRAME.filter(is_late).write_parquet(tmp_path / "late.parquet")
    monitor.update(tmp_path / "late.parquet")
    assert spilled
    batch = sb.audit(FRAME, **AUDIT, horizon="h")
    assert monitor.result().series.equals(batch.series)
    assert monitor.result().fleet.equals(batch.fleet)


def test_the_command_shows_progress_and_places_faults(spilled, tmp_path):
    FRAME.write_parquet(tmp_path / "a.parquet")
    assert "Finding the series" in run(f"audit {tmp_path} --progress").stderr
    FRAME.tail(1).with_columns(y=99.0).write_parquet(tmp_path / "b.parquet")
    assert "two different values of 'y' for id 's39'" in run(f"audit {tmp_path}").stderr


@pytest.fixture(scope="module")
def spark():
    if not shutil.which("java"):
        pytest.skip("Java is not installed")
    from pyspark import find_spark_home
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        settings = {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_SCALA_VERSION": "2.13"}
        for name, value in (settings | {"SPARK_HOME": find_spark_home._find_spark_home()}).items():
            patch.setenv(name, value)
        builder = SparkSession.builder.master("local-cluster[2, 1, 1024]")
        session = builder.config(map={"spark.ui.enabled": False, "spark.sql.shuffle.partitions": 2}).getOrCreate()
        yield session
        session.stop()


def on(spark, frame):
    return spark.createDataFrame(frame.to_arrow()).repartition(3)


@pytest.mark.filterwarnings("ignore")
def test_spark_equals_one_machine_even_when_tasks_fail(spark, tmp_path, monkeypatch):
    original = sb.spark._on_executor

    def failing_once(work, whole, table):
        from pyspark import TaskContext

        answer, task = original(work, whole, table), TaskContext.get()
        (tmp_path / f"worker-{os.getppid()}").touch()
        marker = tmp_path / f"failed-{task.stageId()}"
        if task.attemptNumber() == 0 and not marker.exists():
            marker.touch()
            raise RuntimeError("lost after doing its work")
        return answer

    monkeypatch.setattr(sb.spark, "_on_executor", failing_once)
    options = {**AUDIT, "origin": "cutoff", "pool": True}
    found = sb.spark.audit(on(spark, FRAME.drop("y")), on(spark, ACTUALS), parts=6, **options)
    assert_as_one(found, sb.audit(FRAME.drop("y"), ACTUALS, **options))
    assert len(list(tmp_path.glob("failed-*"))) >= 3
    assert len(list(tmp_path.glob("worker-*"))) == 2


@pytest.mark.filterwarnings("ignore")
def test_spark_confirms_compares_updates_a_saved_monitor_and_names_bad_rows(spark, tmp_path):
    assert_as_one(sb.spark.confirm(on(spark, FRAME), **CONFIRM), sb.confirm(FRAME, **CONFIRM), ["series"])
    assert_as_one(
        sb.spark.compare(on(spark, FRAME), parts=3, **COMPARE), sb.compare(FRAME, **COMPARE), ["series", "fleet"]
    )
    ranked = {**KEYS, "horizon": "h", "quantile": 0.5, "models": ["q0.1", "q0.5", "q0.9"], "group": "zone"}
    assert_as_one(sb.spark.rank(on(spark, FRAME), parts=3, **ranked), sb.rank(FRAME, **ranked), ["models", "series"])
    at_once = sb.AuditMonitor(**AUDIT, horizon="h")
    at_once.save(tmp_path)
    for half in HALVES:
        sb.spark.update(monitor := sb.load(tmp_path), on(spark, half), parts=3)
        monitor.save(tmp_path)
        at_once.update(half)
    assert_as_one(sb.load(tmp_path).result(), at_once.result())
    with pytest.raises(sb.InputError, match="two different values of 'y' for id 's39'"):
        sb.spark.audit(on(spark, pl.concat([FRAME, FRAME.tail(1).with_columns(y=np.pi)])))


@pytest.mark.filterwarnings("ignore")
def test_spark_brings_the_first_outcomes_of_a_monitor_that_was_not_told_their_name(spark):
    options = {"series": "id", "time": "t", "horizon": "h", "quantiles": QUANTILES}
    rows = FRAME["id", "t", "h", "y", "q0.1", "q0.5", "q0.9"]
    monitor = sb.AuditMonitor(**options)
    monitor.update(rows.unique("h").drop("y"))
    sb.spark.update(monitor, on(spark, rows), parts=2)
    assert_same(monitor.result(), sb.audit(rows, **options), ["series"])


def test_spark_takes_a_numeric_context_and_persists_nothing(spark, monkeypatch):
    forecasts, prices = FRAME.drop("price"), FRAME["id", "t", "price"].unique()
    rows = on(spark, forecasts)
    for method in "persist", "cache":
        monkeypatch.setattr(type(rows), method, None)
    options = {**AUDIT, "features": ["price"], "horizon": "h", "censored": "closed", "lag": 1}
    assert_as_one(
        sb.spark.audit(rows, None, on(spark, prices), **options), sb.audit(forecasts, None, prices, **options)
    )


@pytest.mark.filterwarnings("ignore")
def test_the_page_on_spark(spark):
    assert failed_examples(Path(__file__).parents[1] / "docs" / "spark.md", spark=spark) == 0
