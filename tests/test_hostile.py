"""Whatever a public entry is given, it ends in a sound result or an `InputError`."""

import json
import subprocess
import sys
import textwrap
from collections import Counter
from contextlib import contextmanager, suppress
from shutil import copytree

import fixtures
import hostile
import numpy as np
import polars as pl
import pytest
import sidebet as sb
from hostile import anything, calls, corrections, features, options, skeptics, sources, tables
from hypothesis import given, settings
from hypothesis import strategies as st
from panels import KEYS, run

many = settings(max_examples=3 * settings().max_examples)
SHAPES = {"horizon": "h"}, {"horizon": None, "origin": "o"}, {"horizon": 3}, {"series": ["id", "g"]}, {"model": "g"}
ANY = "alpha", "runs", "threads", "encoding", "date_format", "decimal", "actuals", "context"
FLEETS = {"group": "g"}, {"exclude": "off"}, {"missing": "skip"}
AUDIT = KEYS | {"horizon": 1, "quantiles": {0.5: "q", 0.9: "r"}}
audits = options(
    AUDIT,
    *SHAPES,
    *FLEETS,
    {"pool": True},
    {"weight": "z"},
    {"run_length": 50},
    {"resolution": 1, "tolerance": 0.01},
    {"quantiles": None, "intervals": {0.8: ("q", "r")}},
    {"mean": "r", "side": "too low"},
    {"quantiles": None, "probability": "z", "outcome": "x", "features": ["q"]},
    {"quantiles": None, "probability": {"g0": "z"}, "outcome": "g"},
    {"quantiles": {0.5: "z"}, "shortfall": {0.5: "r"}},
    {"quantiles": [0.5], "samples": ["q", "r"]},
    {"quantiles": None, "models": {"a": {0.5: "q"}, "b": {0.5: "r"}}},
    names=[*ANY, "features", "skeptic", "level"],
)
confirmations = options(KEYS, *SHAPES, {"run_length": 50}, names=[*ANY, "source", "correction", "reference", "seed"])
COMPARE = KEYS | {"horizon": 1, "champion": "q", "challenger": "r", "quantile": 0.9}
comparisons = options(
    COMPARE, *SHAPES, *FLEETS, {"quantile": None, "loss": "squared"}, names=[*ANY, "quantiles", "level"]
)


ENDINGS = Counter()


@contextmanager
def refusable():
    try:
        yield
        ENDINGS["result"] += 1
    except sb.InputError:
        ENDINGS["refusal"] += 1


@pytest.fixture(autouse=True)
def not_all_is_refused():
    ENDINGS.clear()
    yield
    assert ENDINGS["result"] >= 0.1 * ENDINGS.total()


def check(result):
    """Every table can be built, and its evidence is a number."""
    assert result.summary()
    for name in result.TABLES:
        table = getattr(result, name) if "changes" not in name or "Change detector" in result.summary() else []
        for column in (one for one in table if one.name.endswith(("log_e", "p_value"))):
            assert column.fill_nan(None).null_count() == 0, (name, column)
            assert "log_e" in column.name or column.is_between(0, 1).all()


@many
@given(tables(), audits, skeptics, features)
def test_audit(frame, options, skeptic, feature):
    with refusable():
        result = sb.audit(frame, **{"skeptic": skeptic(), "features": ["x", "z", feature()]} | options)
        check(result)
        # Most of these tables have nothing to repair.
        with suppress(sb.InputError):
            repair = sb.Repair.from_json(result.propose().to_json())
            assert repair.apply(frame, seen=True).height == frame.height or options.get("model")


@many
@given(tables(), confirmations, sources, corrections, st.none() | tables())
def test_confirm(frame, options, source, correction, reference):
    with refusable():
        reference = None if reference is None else reference.drop("t", strict=False)
        check(sb.confirm(frame, **{"source": source(), "correction": correction(), "reference": reference} | options))


@many
@given(tables(), comparisons)
def test_compare(frame, options):
    with refusable():
        check(sb.compare(frame, **options))


@given(tables(), audits, st.none() | tables(), st.none() | tables())
def test_inspect_and_joins(frame, options, actuals, context):
    frame = frame.drop("y" * (actuals is not None), "z" * (context is not None), strict=False)
    options = {"actuals": actuals, "context": context, "features": ["z"]} | options
    with refusable():
        assert str(sb.inspect(frame, **options))
    with refusable():
        check(sb.audit(frame, **options))


@given(tables(), sources, corrections, anything | st.just(["x"]))
def test_correct_propose_and_plan(frame, source, correction, along):
    with refusable():
        assert sb.correct(frame, source=source(), correction=correction()).height == frame.height
    with refusable():
        assert str(sb.propose(frame, **KEYS, source=source(), along=along))
    with refusable():
        assert str(sb.planning.plan(frame, source=source(), correction=correction()))


@given(
    calls(
        (sb.simulate.retail, {"series": 2, "days": 9, "seed": 0}),
        (sb.simulate.markov_hits, {"series": 2, "steps": 9, "seed": 0, "persistence": 0.1}),
    )
)
def test_simulate(call):
    with refusable():
        assert call().height


@many
@given(st.data(), tables(), skeptics, sources, corrections)
def test_arrays(data, frame, skeptic, source, correction):
    grid = {
        name: np.array(column.to_list(), object if column.dtype.is_nested() else None)
        for name, column in (hostile.sound().to_dict() | frame.to_dict()).items()
    }
    usual = {"outcomes": grid["y"], "horizon": 2, "alpha": 0.05, "threads": 1}
    rivals = {"champion": {0.5: grid["q"]}, "challenger": {0.5: grid["r"]}, "exclude": grid["off"]}
    with refusable():
        audit = {"quantiles": {0.5: grid["q"]}, "features": {"z": grid["z"]}, "skeptic": skeptic()}
        confirm = {"inputs": grid, "source": source(), "correction": correction()}
        recipes = (sb.arrays.audit, audit), (sb.arrays.confirm, confirm), (sb.arrays.compare, rivals)
        found = data.draw(calls(*((make, usual | own) for make, own in recipes)))()
        assert not np.isnan([found.log_e, found.p_value]).any()


MONITORS = [
    (sb.AuditMonitor, AUDIT | {"features": ["x", "g", "z"], "run_length": 50}),
    (sb.ConfirmMonitor, KEYS | {"source": sb.sources.Poisson("q"), "correction": sb.corrections.MeanShift(1)}),
    (sb.CompareMonitor, COMPARE),
]


@many
@given(st.data(), st.sampled_from(MONITORS), tables(), anything)
def test_monitors(tmp_path_factory, data, kind, frame, value):
    own = data.draw(options(kind[1], {"wait": 2}, {"keep_paths": [0]}, {"horizon": "h", "horizons": [1, 2]}))
    with refusable():
        monitor = kind[0](**own)
        monitor.update(hostile.sound().with_columns(pl.col("t") - 40))
        before = monitor.result().series
        try:
            monitor.update(frame)
        except sb.InputError:
            assert monitor.result().series.equals(before)
        row = hostile.sound().row(0, named=True) | {"t": 99, data.draw(st.sampled_from(["id", *"tyqxg"])): value}
        for act in monitor.acknowledge, monitor.restart, monitor.result().paths, lambda _: monitor.observe(**row):
            with refusable():
                act(value)
        monitor.save(folder := tmp_path_factory.mktemp("state"))
        check(sb.load(folder).result())


def damaged(data, whole, noise):
    """With `noise` in place of a few bytes, or of all from some point on."""
    start = data.draw(st.integers(0, 2**30)) % (len(whole) + 1)
    return whole[:start] + noise + whole[start + data.draw(st.sampled_from([1, 4, 2**30])) :]


def spoilt(data, tree):
    """JSON with one part replaced."""
    if not isinstance(tree, dict | list) or not tree or data.draw(st.integers(0, 5)) == 0:
        return data.draw(st.sampled_from([None, -1, 0.5, 1e308, "", "x", [], [[]], {}, {"x": 1}, True]))
    key = data.draw(st.sampled_from(list(tree) if isinstance(tree, dict) else range(len(tree))))
    tree[key] = spoilt(data, tree[key])
    return tree


@many
@given(st.data(), st.sampled_from(sorted(fixtures.STATES.glob("*/*/"))), st.binary(max_size=4))
def test_state_files(tmp_path_factory, data, state, noise):
    folder = copytree(state, tmp_path_factory.mktemp("spoilt") / "state")
    path = data.draw(st.sampled_from([folder / "manifest.json"] * 5 + sorted(folder.iterdir())))
    before = path.read_bytes()
    after = damaged(data, before, noise)
    if path.suffix == ".json" and not noise:
        after = json.dumps(spoilt(data, json.loads(before)), indent=1).encode()
    path.write_bytes(after)
    if after != before:
        with pytest.raises(sb.InputError):
            sb.load(folder)


@pytest.fixture(scope="module")
def saved_repair():
    return sb.audit(hostile.sound(), **AUDIT, features=["x", "z", "g"]).propose().to_json()


@many
@given(st.data(), st.sampled_from(["anywhere", "in a term", "in the roles"]))
def test_repair_files(saved_repair, data, where):
    frame, saved = hostile.sound(), json.loads(saved_repair)
    # Damage near the top is nearly always refused, so most is done further in, where more of it gets through.
    if where == "in a term":
        saved["repair"]["terms"][0] = spoilt(data, saved["repair"]["terms"][0])
    elif where == "in the roles":
        role = data.draw(st.sampled_from(saved["repair"]["columns"]["pairs"]))
        role[1] = spoilt(data, role[1])
    else:
        saved = spoilt(data, saved)
    with refusable():
        repair = sb.Repair.from_json(json.dumps(saved))
        assert str(repair)
        check(sb.compare(frame.with_columns(pl.col("t") + 40), **KEYS, horizon=1, challenger=repair))


@given(st.data(), st.sampled_from(["csv", "parquet", "arrow", "xlsx"]), st.binary(max_size=4))
def test_files_through_the_command(tmp_path_factory, data, suffix, noise):
    path, frame = tmp_path_factory.mktemp("file") / f"table.{suffix}", hostile.sound()
    getattr(frame, "write_" + {"arrow": "ipc", "xlsx": "excel"}.get(suffix, suffix))(path)
    path.write_bytes(damaged(data, path.read_bytes(), noise))
    found = run(f"audit {path} --series id --time t --horizon 1 --quantiles 0.5=q --features x,z")
    assert found.exit_code in (0, 2, 3), found.output


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_requests_past_the_limits_are_refused_within_two_gigabytes():
    script = """
        import resource
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        import numpy as np, polars as pl, pytest, sidebet as sb

        frame = pl.DataFrame({"id": 1, "t": [1, 2], "y": 0.0, "q": 0.0, "r": 1.0})
        levels = lambda count: {(at + 1) / (count + 1): "q" for at in range(count)}
        lags = lambda count: [sb.features.previous_hit(lag=lag + 1) for lag in range(count)]
        audit = lambda **changes: sb.audit(frame, **{"quantiles": {0.5: "q"}, "horizon": 1} | changes)
        huge, shift = np.broadcast_to(0.0, (2**17, 2**16)), sb.corrections.MeanShift(1)
        mixed = lambda one: sb.corrections.Mixture([one] * 1000)
        normal = {"source": sb.sources.Normal(0, 1), "correction": shift}
        for request in [
            lambda: audit(quantiles=levels(201)),
            lambda: audit(features=lags(257)),
            lambda: audit(features=[sb.features.previous_hit(lag=10**9)]),
            lambda: audit(features=[sb.features.category("id", levels=10**9)]),
            lambda: audit(horizon=10**9),
            lambda: audit(horizon=1000, quantiles=levels(200), features=lags(256)),
            lambda: audit(threads=10**6),
            lambda: sb.AuditMonitor(horizon="h", horizons=range(1, 10**10)),
            lambda: sb.compare(frame, horizon=1, champion=levels(201), challenger=dict.fromkeys(levels(201), 'r')),
            lambda: sb.confirm(frame, **normal | {"correction": sb.corrections.Mixture([shift] * 10**6)}),
            lambda: sb.confirm(frame, **normal | {"correction": mixed(mixed(mixed(shift)))}),
            lambda: sb.arrays.audit(huge, {0.5: 0}, horizon=1),
            lambda: sb.arrays.audit(huge[0], {0.5: 0}, horizon=1, features=huge.T),
            lambda: sb.arrays.confirm(huge, **normal),
            lambda: sb.simulate.retail(series=10**6, days=10**6),
        ]:
            with pytest.raises(sb.InputError, match="at most|(1|2) to|limit"):
                request()
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)
