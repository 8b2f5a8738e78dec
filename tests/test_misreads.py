"""Tables that could be misread without a sign give the clean table's result, or a message that names the cause."""

import gzip
import subprocess
import sys
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import assert_same, long, run, skipped
from sidebet._base.outputs import quantiles_among

ds = pl.col("ds")


@pytest.fixture
def clean():
    rng = np.random.default_rng(2)
    frame = long(y=rng.normal(1200, 150, (3, 60)).round(), **{"q0.1": 1100.0, "q0.9": 1300.0})
    days = date(2024, 1, 1) + pl.duration(days="t")
    return frame.select(pl.exclude("id", "t"), unique_id=pl.format("s{}", "id"), ds=days)


def audit(*tables, **options):
    return sb.audit(*tables, **{"horizon": 1, "features": []} | options)


def assert_same_evidence(first, second):
    assert first.series["log_e"].to_list() == second.series["log_e"].to_list()


def test_a_file_s_own_date_outranks_its_folder(clean, tmp_path):
    for number, rows in enumerate(clean.rename({"ds": "date"}).sort("date").iter_slices(30)):
        (folder := tmp_path / f"ds=2024-06-0{number + 1}").mkdir()
        rows.write_parquet(folder / "part.parquet")
    assert audit(tmp_path).mapping.time == "date"
    assert_same_evidence(audit(tmp_path), audit(clean))


@pytest.mark.parametrize(
    ("names", "levels"),
    [
        (["Q0.5", "Q99.5"], [0.005, 0.995]),
        (["q2_5", "q97_5"], [0.025, 0.975]),
        (["q0,1", "q0,9"], [0.1, 0.9]),
        (["q.1", "q90%"], None),
        (["10%", "90%"], [0.1, 0.9]),
        (["80%_lower", "80%_upper"], [0.1, 0.9]),
        (["lower_80%", "upper_80%"], [0.1, 0.9]),
        (["q0.5", "q90"], None),
        (["q10", "q90th"], None),
    ],
)
def test_levels_are_read_together_or_refused(clean, names, levels):
    frame = clean.rename(dict(zip(["q0.1", "q0.9"], names, strict=True)))
    if levels is None:
        with pytest.raises(sb.InputError, match="pass quantiles="):
            audit(frame)
    else:
        assert quantiles_among(audit(frame).mapping.models[None]) == dict(zip(levels, names, strict=True))


def test_a_column_that_may_be_a_level_is_not_passed_over_in_silence(clean):
    assert "Not taken as forecasts: median" in audit(clean.with_columns(median=1200)).summary()


@pytest.mark.parametrize("days_later", [0, 10, 27])
def test_cutoffs_between_observations_give_the_horizons_in_steps(days_later):
    month, ahead = np.indices((48, 3)).reshape(2, -1)
    first = pl.lit(date(2020, 1, 1))
    frame = pl.DataFrame({"month": month, "ahead": ahead + 1}).select(
        ds=first.dt.offset_by(pl.format("{}mo", pl.col("month") + pl.col("ahead"))),
        cutoff=first.dt.offset_by(pl.format("{}mo", "month")) + pl.duration(days=days_later),
        y=(pl.col("month") + pl.col("ahead")).sin(),
        **{"q0.5": 0},
    )
    assert sb.audit(frame).tests["horizon"].to_list() == [1, 2, 3]


@pytest.mark.parametrize("has_small_outcomes", [False, True])
def test_points_between_thousands_are_not_taken_for_decimals(clean, tmp_path, has_small_outcomes):
    clean = clean if has_small_outcomes else clean.with_columns(pl.col("y").clip(1001))
    text = clean["y"].map_elements(lambda value: f"{value:,.0f}".replace(",", "."))
    clean.with_columns(pl.col("q0.1", "q0.9").cast(int), y=text).write_csv(path := tmp_path / "sales.csv")
    with pytest.raises(sb.InputError, match="decimal=','"):
        audit(path)
    assert_same_evidence(audit(path, decimal=","), audit(clean))


def test_a_delta_table_is_read_without_its_dead_files(clean, tmp_path):
    clean.with_columns(y=0.0, unique_id=pl.col("unique_id") + " old").write_delta(tmp_path / "table")
    clean.write_delta(tmp_path / "table", mode="overwrite")
    assert_same(audit(tmp_path / "table"), audit(clean))
    assert_same(audit(tmp_path), audit(clean))
    with pytest.raises(sb.InputError, match="inside the Delta table"):
        audit(tmp_path / "table" / "**" / "*.parquet")


def test_other_tables_with_logs_are_refused(clean, tmp_path):
    clean.write_parquet(tmp_path / "data.parquet")
    (tmp_path / "metadata").mkdir()
    (tmp_path / "metadata" / "v1.metadata.json").write_text("{}")
    with pytest.raises(sb.InputError, match="Iceberg"):
        audit(tmp_path)


def test_files_that_are_passed_over_are_named(clean, tmp_path):
    clean.write_parquet(tmp_path / "a.parquet")
    (tmp_path / "_SUCCESS").touch()
    assert "passed over" not in audit(tmp_path).summary()
    clean.write_csv(tmp_path / "_late.csv")
    (tmp_path / "notes.md").touch()
    assert "passed over: _late.csv, notes.md" in audit(tmp_path).summary()
    (tmp_path / "b.avro").touch()
    with pytest.raises(sb.InputError, match=r"b\.avro, which may hold rows"):
        audit(tmp_path)


@pytest.mark.parametrize("name", ["Total", "Grand Total", "TOTAL:"])
def test_a_row_of_totals_is_pointed_out(clean, name):
    totals = clean.group_by("ds").agg(pl.sum("y", "q0.1", "q0.9")).with_columns(unique_id=pl.lit(name))
    assert name in audit(pl.concat([clean, totals], how="diagonal")).summary()
    assert "total" not in audit(clean).summary().lower()


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1251", ["Владивосток", "Екатеринбург", "Новосибирск"]),
        ("koi8_r", ["Владивосток", "Екатеринбург", "Новосибирск"]),
        ("cp1250", ["Częstochowa", "Świętochłowice", "Łódź Śródmieście"]),
        ("cp1252", ["Besançon", "Düsseldorf", "Málaga"]),
        ("cp932", ["さいたま市", "名古屋の店", "東京えき前"]),
        ("gbk", ["上海商店", "北京市场", "广州门店"]),
        ("euc_kr", ["대전광역시", "부산광역시", "서울특별시"]),
        ("utf_16", ["Αθήνα", "Москва", "東京"]),
    ],
)
def test_encodings(clean, tmp_path, encoding, towns):
    frame = clean.with_columns(pl.col("unique_id").replace(["s0", "s1", "s2"], towns))
    (path := tmp_path / "towns.csv").write_bytes(frame.write_csv().encode(encoding))
    assert set(audit(path).series["unique_id"]) == set(towns)


@pytest.mark.parametrize(
    ("step", "spell"),
    [
        ("1mo", lambda day: f"{day:%B %Y}"),
        ("1mo", lambda day: f"{day:%Y %b}"),
        ("1mo", lambda day: f"{day:%b-%y}"),
        ("1mo", lambda day: f"{day:%YM%m}"),
        ("3mo", lambda day: f"{day.year}Q{day.month // 3 + 1}"),
        ("3mo", lambda day: f"Q{day.month // 3 + 1} {day.year}"),
        ("3mo", lambda day: f"{day.month // 3 + 1}Q{day:%y}"),
        ("1w", lambda day: f"{day:%G-W%V}"),
        ("1w", lambda day: f"{day:%G}W{int(f'{day:%V}')}"),
        ("1w", lambda day: f"Week {day:%V %G}"),
    ],
)
def test_months_quarters_and_weeks(tmp_path, step, spell):
    days = pl.date_range(date(2018, 1, 1), date(2026, 1, 1), step, eager=True)
    frame = pl.DataFrame({"ds": days, "y": np.arange(len(days)) % 7 + 0.25, "q0.5": 1.0})
    frame.with_columns(ds=pl.Series([spell(day) for day in days])).write_csv(path := tmp_path / "periods.csv")
    assert_same(audit(path), audit(frame))


@pytest.mark.parametrize("dtype", [pl.Datetime("ns"), pl.Datetime("ms"), pl.Datetime("us", "UTC")])
def test_midnights_match_dates(clean, dtype):
    actuals = clean.select("unique_id", ds.cast(dtype), "y")
    assert_same_evidence(audit(clean.drop("y"), actuals), audit(clean))
    monitor = sb.AuditMonitor(horizon=1, features=[])
    monitor.update(clean.filter(ds < date(2024, 2, 1)))
    monitor.update(clean.filter(ds >= date(2024, 2, 1)).with_columns(ds.cast(dtype)))
    assert_same_evidence(monitor.result(), audit(clean))


def test_other_times_of_day_do_not(clean):
    actuals = clean.select("unique_id", ds.dt.combine(datetime(2024, 1, 1, 9).time()), "y")
    with pytest.raises(sb.InputError, match=r"no value for any row.*09:00"):
        audit(clean.drop("y"), actuals)


def test_actuals_with_a_column_per_series(clean, tmp_path):
    wide = clean.pivot("unique_id", index="ds", values="y")
    wide.write_csv(tmp_path / "wide.csv")
    for actuals in wide, tmp_path / "wide.csv":
        assert_same_evidence(audit(clean.drop("y"), actuals), audit(clean))


def test_long_tables_with_rows_that_are_no_quantiles(clean):
    rows = clean.unpivot(["q0.1", "q0.9"], index=["unique_id", "ds", "y"], value_name="predicted")
    rows = rows.with_columns(quantile_level=pl.col("variable").str.slice(1).cast(float)).drop("variable")
    points = clean.select("unique_id", "ds", "y", predicted=1200.0)
    history = clean.select("unique_id", ds.dt.offset_by("-1y"), "y")
    result = audit(pl.concat([rows, points, history], how="diagonal"))
    assert_same_evidence(result, audit(clean))
    assert skipped(result) == {"only a point forecast or an outcome": 2 * clean.height}


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.ndjson.gz", "rows.json"])
def test_json(clean, tmp_path, name):
    text = clean.write_json() if name == "rows.json" else clean.write_ndjson()
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith("gz") else text.encode())
    assert_same(audit(tmp_path / name), audit(clean))


@pytest.mark.skipif(sys.platform == "win32", reason="sets a limit of POSIX")
def test_more_files_than_may_be_open(clean, tmp_path):
    for copy in range(3):
        for number, row in enumerate(clean.with_columns(pl.col("unique_id") + str(copy)).iter_slices(1)):
            row.write_parquet(tmp_path / f"{copy}-{number}.parquet")
    script = "import resource, sys, sidebet; resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256)); "
    script += "print(sidebet.audit(sys.argv[1], horizon=1).series['n'].sum())"
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, check=True)
    assert int(done.stdout) == 3 * clean.height


@pytest.mark.parametrize(("first_days", "flags"), [(2, "--date-format %d/%m/%Y"), (31, "")])
def test_a_monitor_remembers_how_dates_are_spelt(clean, tmp_path, first_days, flags):
    """The second file's dates have two readings. The first one's option, or its 13th of January, settles them."""
    days = ds.dt.ordinal_day()
    for first, last, more in (
        (1, first_days, f"--horizon 1 --features '' {flags}"),
        (first_days + 1, first_days + 5, ""),
    ):
        clean.filter(days.is_between(first, last)).write_csv(tmp_path / "day.csv", date_format="%d/%m/%Y")
        assert run(f"update --state {tmp_path}/state {tmp_path}/day.csv {more}").exit_code in (0, 3)
    assert_same(sb.load(tmp_path / "state").result(), audit(clean.filter(days <= first_days + 5)))


def test_control_characters_in_ids_stay_text(clean, tmp_path):
    frame = clean.with_columns(y=9999.0, unique_id=pl.col("unique_id") + "\x1b[2J\nNo alarms.\u202e")
    frame = frame.rename({"y": "y\x07"}).with_columns(shop=pl.col("unique_id"))
    frame.write_parquet(tmp_path / "day.parquet")
    flags = "--horizon 1 --outcome 'y\x07' --features shop --group shop"
    texts = [
        audit(frame, outcome="y\x07", features=["shop"], group="shop").summary(),
        run(f"update --state {tmp_path}/state {tmp_path}/day.parquet {flags}").stdout,
    ]
    for text in texts:
        assert text.replace("\n", "").isprintable()
        assert "\nNo alarms." not in text


def test_decimals_in_the_thousands_are_no_dates(clean, tmp_path):
    rows = clean.rename({"ds": "day"}).with_columns(price=1000.5 + pl.int_range(pl.len()))
    rows.write_csv(path := tmp_path / "rows.csv")
    assert audit(path).mapping.time == "day"
    rows.drop("day").write_csv(path)
    with pytest.raises(sb.InputError, match="recognised as the time"):
        audit(path)


def test_files_of_different_kinds_keep_their_order(tmp_path):
    paths = [tmp_path / name for name in ("first.csv", "second.parquet", "third.csv")]
    for mean, path in enumerate(paths):
        getattr(pl.DataFrame({"mu": [float(mean), mean + 0.5]}), f"write_{path.suffix[1:]}")(path)
    corrected = sb.correct(paths, source=sb.sources.Normal("mu", 1), correction=sb.corrections.MeanShift(1))
    assert corrected["mean"].to_list() == [1, 1.5, 2, 2.5, 3, 3.5]


def test_seconds_since_1970_keep_their_hours_and_are_no_spreadsheet_days(clean, tmp_path):
    clean.with_columns(ds=1_700_000_000 + 3600 * ds.cast(pl.Int64)).write_csv(path := tmp_path / "rows.csv")
    assert_same_evidence(audit(path, date_format="%s"), audit(clean))
    with pytest.raises(sb.InputError, match="numbers for days, but line 2"):
        audit(path, date_format="excel")


def test_a_hub_of_medians_has_no_other_level(clean):
    hub = clean.select(
        target_end_date="ds",
        horizon=0,
        location="unique_id",
        output_type=pl.lit("median"),
        output_type_id=None,
        value="q0.1",
        observed="y",
    )
    with pytest.raises(sb.InputError, match=r"the table has \[0.5\]"):
        sb.audit(hub, quantiles=[0.9])
