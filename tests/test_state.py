"""State on disk is whole or refused, whatever goes wrong."""

import dataclasses
import errno
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import fixtures
import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import KEYS, SKEPTICS, assert_same, long, run
from polars.testing import assert_frame_equal
from sidebet._base import codec
from sidebet._base.saved_format import VALUES, VERSION
from sidebet._results.data import ResultData
from sidebet._store.folder import locked, manifest
from sidebet._update import part, records
from sidebet._update.present import present

OPTIONS = {**KEYS, "quantiles": {0.5: "q"}, "horizon": 2, "features": ["x"]}
RNG = np.random.default_rng(0)
FRAME = long(y=RNG.normal(0.5, size=(70, 20)), q=0.0, x=RNG.normal(size=(70, 20)))
EARLY, LATE = FRAME.filter(pl.col("t") < 10), FRAME.filter(pl.col("t") >= 10)
OLD, NEW = sb.audit(EARLY, **OPTIONS), sb.audit(FRAME, **OPTIONS)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_BUCKET_BYTES", 1)
    (monitor := sb.AuditMonitor(**OPTIONS)).update(EARLY)
    monitor.save(tmp_path / "state")
    LATE.write_parquet(tmp_path / "day.parquet")
    return tmp_path / "state"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "lock"}


def which(folder):
    result = sb.load(folder).result()
    is_new = result.series["n"][0] == 20
    assert_same(result, NEW if is_new else OLD, ["series", "tests", "features"])
    return "new" if is_new else "old"


@pytest.mark.parametrize("name", fixtures.MONITORS)
def test_states_of_the_present_format_open_and_go_on(name):
    path = fixtures.STATES / f"version-{VERSION}" / name
    before, saved, fresh = contents(path), sb.load(path), fixtures.begun(name)
    for rows in (table := fixtures.table(name)).clear(), table:
        for monitor in saved, fresh:
            monitor.update(rows)
        assert_same(saved.result(), fresh.result(), saved.result().TABLES)
        assert saved.announce().equals(fresh.announce())
        if name != "pooled":
            assert saved.result().paths(["7"]).equals(fresh.result().paths(["7"]))
    assert saved.result().series["n"].to_list() == [table.height // 2] * 2
    assert contents(path) == before


#: What 0.3.0 reported for the states of format 2, and a repair and a correction that it saved.
FORMAT_2 = json.loads((fixtures.STATES / "version-2" / "values.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", fixtures.MONITORS)
def test_format_2_opens_with_its_evidence_and_its_options_and_is_saved_anew(name, tmp_path):
    folder = shutil.copytree(fixtures.STATES / "version-2" / name, tmp_path / name)
    before = contents(folder)
    monitor = sb.load(folder, **fixtures.MONITORS[name][1])
    assert contents(folder) == before
    monitor.save(folder)
    assert manifest(folder)["version"] == VERSION
    for opened in monitor, sb.load(folder):
        # Rows that were held were in no result of 0.3.0.
        result = opened.RESULT(ResultData(present(opened._state, held_back=100)))
        for table, log_e in FORMAT_2["log_e"][name].items():
            assert getattr(result, table)["log_e"].to_list() == pytest.approx(log_e, rel=1e-14, abs=0)


FLEET_TABLES = "fleet", "findings"


def without_bands(table, has_portfolio=False):
    """Format 2 had no bets on bands. They move the evidence of a number's bettor, and of a portfolio that has one."""
    if "feature" in table.columns and "log_e" in table.columns:
        has_no_bands = pl.col("feature").is_in(["marginal", "weekday"])
        return table.with_columns(pl.when(has_no_bands).then("log_e").alias("log_e"))
    return table.drop("log_e", "p_value", "rejected_at") if has_portfolio else table


def without_new_bets(table):
    """Format 2 had no run bets or damping, and did not bet on the first rows of previous_hit, which are blank."""
    if "horizon" in table.columns and "quantile" in table.columns:
        return without_bands(table.filter(horizon=1), has_portfolio=True)
    return table.drop("log_e", "p_value", "rejected_at", "driver", strict=False)


@pytest.mark.parametrize("name", ["audit", "ons", "pooled"])
def test_format_2_gathers_evidence_from_where_it_stood(name):
    monitor, fresh = sb.load(fixtures.STATES / "version-2" / name), fixtures.begun(name, resolution=0)
    table = fixtures.table(name).with_columns(pl.col("y") + (pl.col("ds") > fixtures.CUT) / 16)
    before = monitor.result()
    monitor.update(table.filter(pl.col("ds") <= fixtures.CUT + timedelta(days=1)))
    for scope in "series", "fleet":
        assert (getattr(monitor.result(), scope)["log_e"] - getattr(before, scope)["log_e"]).abs().max() < 2.5
    for each in monitor, fresh:
        each.update(table)
    assert (monitor.result().fleet["log_e"] > before.fleet["log_e"] + 3).all()
    fault = "horizon", "quantile", "feature", "condition", "hit_rate", "n"
    ours, theirs = (
        each.result().findings.filter(scope="fleet", feature="marginal")[fault] for each in (monitor, fresh)
    )
    assert ours.height
    assert set(ours.rows()) == set(theirs.rows())


@pytest.mark.parametrize("name", fixtures.MONITORS)
def test_format_2_goes_on_as_a_new_monitor_would(name):
    saved = sb.load(fixtures.STATES / "version-2" / name)
    fresh = fixtures.begun(name, **fixtures.FORMER_DEFAULTS.get(name, {}))
    # No later outcome is whole, so that the rule for counts makes no difference.
    table = fixtures.table(name).with_columns(pl.col("y") + (pl.col("ds") > fixtures.CUT) / 16)
    for rows in table.clear(), table:
        for monitor in saved, fresh:
            monitor.update(rows)
        # Format 2 had no detector for fleets, kept no latest period, and remembered fewer of the rows it had seen.
        for table_name in set(saved.result().TABLES) - {"fleet_changes", "latest", "skipped"}:
            ours, theirs = (getattr(monitor.result(), table_name) for monitor in (saved, fresh))
            if table_name == "scorecard":
                # Format 2 kept no losses.
                assert_frame_equal(ours.drop("loss"), theirs.drop("loss"), abs_tol=0.05)
            elif name in ("confirm", "calibrated", "compare"):
                # Format 2 had no bets on periods.
                old = pl.exclude("periods", "periods_won", "usually", "usually_at")
                assert_frame_equal(ours.select(old), theirs.select(old), check_exact=True)
            elif name == "ons" and table_name not in FLEET_TABLES:
                # Format 2 took the lesser of a row's two scores, which differ by a rounding error in single precision.
                assert_frame_equal(without_bands(ours), without_bands(theirs), rel_tol=1e-6)
            elif table_name == "changes":
                # A new monitor's latest alarm may come from a run bet.
                assert ours["unique_id"].equals(theirs["unique_id"])
            elif table_name != "findings":
                if table_name in ("tests", "features"):
                    # A new bettor on a number puts a quarter of its odds on the bands.
                    assert_frame_equal(*(one.filter(horizon=1)[["log_e"]] for one in (ours, theirs)), abs_tol=0.4)
                assert_frame_equal(*(without_new_bets(table) for table in (ours, theirs)), abs_tol=0.05)
        # With run bets, a new monitor's series were rejected sooner.
        moved = ["log_e", *["alarm_at"] * (name in ("audit", "pooled"))]
        # Format 2 announced no fleets.
        is_of_series = pl.col("alarm").is_in(["flagged", "change"])
        ours, theirs = (each.announce().filter(is_of_series).drop(moved, strict=False) for each in (saved, fresh))
        assert ours.equals(theirs)
    if name != "pooled":
        assert saved.result().paths(["7"]).height == 80


def test_format_2_goes_on_under_the_present_defaults():
    monitor = sb.load(fixtures.STATES / "version-2" / "ons")
    assert monitor.result().tests["tie_rate"].max() == 0
    monitor.update(fixtures.table().filter(pl.col("ds") > fixtures.CUT).with_columns(y=1.0))
    assert monitor.result().tests["tie_rate"].to_list() == [29 / 80] * 4


def test_repairs_and_corrections_saved_by_0_3_0_open():
    repair = sb.Repair.from_json(FORMAT_2["repair"])
    later = fixtures.table().filter(pl.col("ds") > fixtures.CUT)
    assert repair.apply(later)["q0.9"].sum() == pytest.approx(FORMAT_2["sum of repaired q0.9"])
    assert sb.compare(later, challenger=repair).series["n"].sum() == later.height
    correction = sb.corrections.Correction.from_json(FORMAT_2["correction"])
    assert str(correction) == str(fixtures.FORMER_DEFAULTS["confirm"]["correction"])


def test_kills(folder, tmp_path):
    copies = [shutil.copytree(folder, tmp_path / str(number)) for number in range(204)]
    subprocess.run([sys.executable, Path(__file__).parent / "killer.py", tmp_path / "day.parquet", *copies], check=True)
    files = len(contents(folder))
    found = Counter((which(copy), len(contents(copy)) > files) for copy in copies[4:])
    assert found["old", True] + found["new", True] > 0, "some kills should have come in the middle of a save"
    for copy in [copy for copy in copies if len(contents(copy)) > files][:10]:
        (monitor := sb.load(copy)).update(LATE)
        monitor.save(copy)
        assert (which(copy), len(contents(copy))) == ("new", files)


@pytest.mark.parametrize("on_disk", [False, True])
def test_a_disk_that_fills_at_each_write_in_turn(folder, monkeypatch, on_disk):
    if on_disk:
        monkeypatch.setattr(records, "MOST_IN_MEMORY", 0)
    fsync, outcomes, files = os.fsync, [], len(contents(folder))
    while "new" not in outcomes:
        room, monitor = iter(range(len(outcomes))), sb.load(folder)

        def filling(descriptor, room=room):
            if next(room, None) is None:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", filling)
        try:
            monitor.update(LATE)
            monitor.save(folder)
            expected = "new"
        except sb.InputError as error:
            expected = "old" if "No space left" in str(error) else error
        outcomes.append(which(folder))
        assert outcomes[-1] == expected
    assert len(outcomes) >= files
    monkeypatch.setattr(os, "fsync", fsync)
    monitor.save(folder)
    assert (which(folder), len(contents(folder))) == ("new", files)


def test_a_save_succeeds_although_old_files_cannot_be_deleted(folder, monkeypatch):
    def refuse(path, missing_ok=False):
        raise PermissionError(errno.EACCES, "in use")

    (monitor := sb.load(folder)).update(LATE)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", refuse)
        monitor.save(folder)
    assert which(folder) == "new"


def test_a_link_in_place_of_the_lock_harms_nothing(folder, tmp_path):
    (other := tmp_path / "other.txt").write_text("keep me")
    (folder / "lock").unlink(missing_ok=True)
    (folder / "lock").symlink_to(other)
    with pytest.raises(sb.InputError, match="cannot write state"):
        sb.load(folder).save(folder)
    assert other.read_text() == "keep me"


def test_a_daily_series_takes_about_5_kb_with_its_window(tmp_path):
    shape = 1000, 12
    features = {f"x{number}": RNG.normal(size=shape) for number in range(8)}
    frame = long(
        y=RNG.normal(size=shape), **{f"q{level}": RNG.normal(size=shape) for level in (0.1, 0.5, 0.9)}, **features
    )
    monitor = sb.AuditMonitor(horizon=1, features=list(features))
    monitor.update(frame.with_columns(id=pl.format("sku-{}", "id"), t=pl.col("t").cast(pl.Date)))
    monitor.save(tmp_path)
    assert sum(map(len, contents(tmp_path).values())) < 5300 * shape[0]


@pytest.mark.parametrize("name", ["audit", "compare"])
def test_format_2_opens_in_several_parts(name, monkeypatch):
    whole = sb.load(fixtures.STATES / "version-2" / name)
    monkeypatch.setattr(part, "MOST_SERIES", 1)
    divided = sb.load(fixtures.STATES / "version-2" / name)
    assert len(divided._state.parts) == 2
    for monitor in whole, divided:
        monitor.update(fixtures.table())
    assert_same(divided.result(), whole.result(), ["series", "fleet", "skipped"])
    assert divided.announce().equals(whole.announce())


def test_a_second_writer_cannot_undo_the_first(folder):
    first, second = sb.load(folder), sb.load(folder)
    first.update(LATE)
    first.save(folder)
    for monitor in second, sb.AuditMonitor(**OPTIONS):
        with pytest.raises(sb.InputError, match="another writer may have saved"):
            monitor.save(folder)
    assert which(folder) == "new"
    second.save(folder, overwrite=True)
    assert which(folder) == "old"


def test_writers_take_turns(folder, tmp_path, monkeypatch):
    for half in 0, 1:
        LATE.filter(pl.col("id") % 2 == half).write_parquet(tmp_path / f"{half}.parquet")
    with locked(folder):
        commands = (
            [sys.executable, "-m", "sidebet", "update", "--state", folder, tmp_path / f"{half}.parquet"]
            for half in (0, 1)
        )
        writers = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
        code = "from sidebet._cli import main; from sidebet._store import folder; folder._PATIENCE = 0; main()"
        refused = subprocess.run(
            [sys.executable, "-c", code, "update", "--flush", "--state", folder], capture_output=True, text=True
        )
        assert (refused.returncode, "another writer has the state" in refused.stderr, which(folder)) == (2, True, "old")
    assert {writer.wait() for writer in writers} <= {0, 3}
    assert which(folder) == "new"


def test_damage_is_refused_and_left_alone(folder):
    whole = contents(folder)
    for name, data in whole.items():
        positions = RNG.integers(len(data), size=200 if name == "manifest.json" else 3)
        flips = [data[:at] + bytes([data[at] ^ 1 << RNG.integers(8)]) + data[at + 1 :] for at in positions]
        for broken in None, b"", data[:-1], data + b"\n", *flips:
            (folder / name).unlink() if broken is None else (folder / name).write_bytes(broken)
            before = contents(folder)
            with pytest.raises(sb.InputError, match=r"is damaged|has format version"):
                sb.load(folder)
            assert contents(folder) == before
        (folder / name).write_bytes(data)
    (folder / "manifest.json").unlink()
    with pytest.raises(sb.InputError, match="it is missing"):
        sb.AuditMonitor(**OPTIONS).save(folder)


def test_an_unknown_version_and_changed_options(folder):
    before = contents(folder)
    sb.load(folder, **OPTIONS | {"series": ["id"], "threads": 1, "wait": 3})
    for options, message in (
        ({"alpha": 0.1}, "made with alpha=0.05, not 0.1"),
        ({"features": []}, "features="),
        ({"source": 1}, "no option"),
    ):
        with pytest.raises(sb.InputError, match=message):
            sb.load(folder, **options)
    assert contents(folder) == before
    (folder / "manifest.json").write_bytes(before["manifest.json"].replace(b'"version": 3', b'"version": 99'))
    for attempt in sb.load, sb.AuditMonitor(**OPTIONS).save:
        with pytest.raises(sb.InputError, match="has format version 99"):
            attempt(folder)


def test_only_a_folder_of_its_own_is_written_to(folder):
    for path, message in (folder.parent, "has other files"), (folder.parent / "day.parquet", "cannot write"):
        with pytest.raises(sb.InputError, match=message):
            sb.load(folder).save(path)
    with pytest.raises(sb.InputError, match="no saved state"):
        sb.load(folder / "absent")


def test_a_large_state_can_be_saved_elsewhere(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "MOST_IN_MEMORY", 0)
    before, monitor = contents(folder), sb.load(folder)
    monitor.update(LATE.filter(pl.col("id") < 20))
    monitor.update(LATE.filter(pl.col("id") >= 20))
    monitor.save(tmp_path / "other")
    assert (which(tmp_path / "other"), contents(folder)) == ("new", before)


def test_size_does_not_grow_with_history_and_long_counts_are_kept(tmp_path):
    features = {f"x{number}": RNG.normal(size=70_000) for number in range(8)}
    frame = long(y=RNG.normal(1, size=70_000), **{f"q{level}": 0 for level in (0.1, 0.5, 0.9)}, **features)
    monitor = sb.AuditMonitor(horizon=1, features=list(features))
    sizes, of_fleet = [], []
    for rows in frame[:20], frame[20:5000], frame[5000:]:
        monitor.update(rows)
        monitor.save(tmp_path)
        monitor = sb.load(tmp_path)
        (fleet,) = monitor._state.fleets.ledgers[None]
        of_fleet.append(len(fleet.record))
        saved = sum(len(data) for name, data in contents(tmp_path).items() if name != "manifest.json")
        sizes.append(saved - of_fleet[-1])
    # Larger counts take more bytes.
    assert max(sizes[1:]) < min(sizes) + 2 * monitor._state.plan.rules[None].small_words + 100
    assert of_fleet[2] < 1.5 * of_fleet[1]
    assert_same(monitor.result(), sb.audit(frame, horizon=1, features=list(features)))


c = sb.corrections


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"skeptic": skeptic, "features": ["promo", "price", sb.features.previous_error(lag=2)]}
            for skeptic in SKEPTICS
        ),
        {"models": {"a": {np.float32(0.5): "q"}}, "horizons": np.arange(1, 3), "keep_paths": [(date(2024, 1, 1), 2)]},
        {"source": sb.sources.Categorical({1: "p", "b": 0.5}), "correction": c.LabelShift({1: 2})},
        {"source": sb.sources.Normal(0, 1), "correction": c.ExponentialTilt(np.ones(2), along=["a", None])},
        {
            "source": sb.sources.Poisson(1),
            "correction": c.BeyondTolerance(tolerated=c.MeanShift(1), alarm=c.MeanShift(2)),
        },
    ],
)
def test_options_survive_in_a_monitor_with_no_rows(options, tmp_path):
    make = sb.ConfirmMonitor if "source" in options else sb.AuditMonitor
    make(**options).save(tmp_path)
    assert isinstance(sb.load(tmp_path, **options), make)


def test_a_daily_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = long(y=np.array([[1], [0]]) * np.ones(60), **{"q0.5": 0}).with_columns(
        t=date(2024, 1, 1) + pl.duration(days="t")
    )
    job = "update --state kept --horizon 1 --features '' --format json --report page.html"

    def day(start, end, more=""):
        frame.filter((pl.col("t").dt.ordinal_day() - 1).is_between(start, end)).write_csv("day.csv")
        done = run(f"{job} day.csv {more}")
        alarms = json.loads(done.stdout or '{"alarms": []}')["alarms"]
        return done.exit_code, [(one["id"], one["status"]) for one in alarms if one["id"]]

    assert day(0, 3) == (0, [])
    assert day(4, 30) == (3, [("0", "new")])
    assert "id 0: flagged, first rejected at 2024-01-" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert day(31, 31) == (0, [("0", "open")])
    assert day(31, 31) == (4, [("0", "open")])
    before = contents(tmp_path / "kept")
    assert day(32, 32, "--alpha 0.1") == day(32, 32, "--output kept/manifest.json") == (2, [])
    assert "1 still open" in run("status --state kept").stdout
    assert contents(tmp_path / "kept") == before
    assert run("acknowledge --state kept --all").stdout == "Acknowledged 1 alarm.\n"
    assert day(32, 32, "--stale-after 3d") == (4, [("0", "acknowledged")])
    assert day(32, 32, f"--stale-after {(date.today() - date(2024, 1, 1) + timedelta(9)).days}d")[0] == 0
    assert run("restart --state kept").exit_code == run("restart --state kept --id 5").exit_code == 2
    assert run("restart --state kept --id 0").stdout == "Restarted 1 series.\n"
    assert day(33, 34) == (0, [])
    assert day(35, 59) == (3, [("0", "new")])


def test_a_daily_confirmation_whose_outcomes_come_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.drop("y").write_parquet("forecasts.parquet")
    FRAME["id", "t", "y"].write_csv("actuals.csv")
    test = "--source 'Normal(mean=\"q\", sd=1)' --correction 'MeanShift(0.5)'"
    assert run(f"update --state kept forecasts.parquet --actuals actuals.csv --features x {test}").exit_code == 2
    FRAME["id", "t", "y"].clear().write_csv("none.csv")
    assert run(f"update --state kept forecasts.parquet --actuals none.csv {test}").exit_code == 4
    assert run("update --state kept --actuals actuals.csv -o series.parquet").exit_code == 3
    expected = sb.confirm(FRAME, source=sb.sources.Normal("q", 1), correction=sb.corrections.MeanShift(0.5))
    assert pl.read_parquet("series.parquet").equals(expected.series)


def test_every_field_of_a_saved_class_is_in_the_format():
    assert set(VALUES) == set(codec._CLASSES)
    saved_whole = {name: kind for name, kind in codec._CLASSES.items() if dataclasses.is_dataclass(kind)}
    for name, kind in saved_whole.items():
        assert {field.name for field in dataclasses.fields(kind) if field.init} == set(VALUES[name].values()), name
