"""The command line gives what the library gives, and never a traceback for a mistake."""

import json
import os
import pty
import shlex
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import long, run

RNG = np.random.default_rng(0)
PROMO = RNG.random((2, 300)) < 0.3
FRAME = long(y=RNG.normal(2.0 * PROMO), blind=0.4, oracle=2.0 * PROMO, promo=PROMO)
FRAME = FRAME.with_columns(id=pl.col("id").replace_strict({0: "=1+1", 1: "<b>x</b>"}))
AUDIT = "audit table.csv --horizon 1 --quantiles 0.5=blind --features promo"
EXPECTED = sb.audit(FRAME, horizon=1, quantiles={0.5: "blind"}, features=["promo"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.write_csv("table.csv")
    return tmp_path


def test_exit_codes_tell_quiet_from_alarm():
    alarm, quiet = run(AUDIT), run(AUDIT.replace("blind", "oracle"))
    assert (alarm.exit_code, alarm.stdout, alarm.stderr) == (3, f"{EXPECTED}\n", "")
    assert (quiet.exit_code, "0 of 2 series flagged" in quiet.stdout) == (0, True)


def test_outputs(folder):
    run(f"{AUDIT} -o tests.parquet --table tests --report page.html")
    assert pl.read_parquet("tests.parquet").equals(EXPECTED.tests)
    assert "What is wrong" in (folder / "page.html").read_text(encoding="utf-8")
    printed = json.loads(run(f"{AUDIT} --format json --output out.json").stdout)
    assert printed == json.loads((folder / "out.json").read_text(encoding="utf-8"))
    assert (printed["flagged"], printed["series"], printed["findings"]) == (
        2,
        EXPECTED.series.to_dicts(),
        EXPECTED.findings.to_dicts(),
    )
    assert run(f"{AUDIT} --format csv -o out.csv").stdout == (folder / "out.csv").read_text(encoding="utf-8")
    assert pl.read_csv("out.csv")["id"].to_list() == ["<b>x</b>", "'=1+1"]


def test_flags_override_a_file_whose_paths_are_its_own(folder):
    (folder / "job").mkdir()
    lines = [
        'forecasts = "../table.csv"',
        "horizon = 2",
        'features = ["promo", "previous_hit(lag=2)"]',
        'skeptic = "OGD(rate=0.1)"',
        'output = "out.parquet"',
        "[models]",
        'blind = { 0.5 = "blind" }',
        'oracle = { "0.5" = "oracle" }',
    ]
    (folder / "job" / "audit.toml").write_text("\n".join(lines))
    assert run("audit --config job/audit.toml --horizon 1").exit_code == 3
    options = {
        "features": ["promo", sb.features.previous_hit(lag=2)],
        "skeptic": sb.skeptics.OGD(rate=0.1),
        "horizon": 1,
    }
    expected = sb.audit(FRAME, models={name: {0.5: name} for name in ("blind", "oracle")}, **options)
    assert pl.read_parquet("job/out.parquet").equals(expected.series)
    assert run("inspect --config job/audit.toml").exit_code == 0


def test_confirm():
    correction = "Mixture([MeanShift(2, where='promo'), VarianceScale(1.5)], weights=[3, 1])"
    done = run(
        f'confirm table.csv --source "Normal(mean=0, sd=1)" --correction "{correction}" -o out.csv --table components'
    )
    assert (done.exit_code, "Confirmed in 2 series" in done.stdout) == (3, True)
    assert pl.read_csv("out.csv")["weight"].to_list() == [0.75, 0.25] * 2


def test_inspect():
    lacking = run("inspect table.csv --quantiles 0.5=blind")
    assert (lacking.exit_code, "time: t" in lacking.stdout, "--horizon 1" in lacking.stdout) == (2, True, True)
    found = json.loads(run(AUDIT.replace("audit", "inspect") + " --format json").stdout)
    assert (found["rows"], found["series"], found["mapping"]["outcome"]) == (600, 2, "y")


def test_demo():
    done = run("demo")
    marginal, aware = done.stdout.split("-" * 40)
    assert done.exit_code == 0
    assert "\n0 of 1,000 series flagged" in marginal
    assert "1,000 of 1,000 series flagged" in aware
    assert "q0.5 is too low when promo is true, as are 2 other quantiles" in aware
    assert "q0.5 is too high when log_price is high" in aware


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit", "name the files"),
        ("audit absent.csv", "there is no file at 'absent.csv'"),
        ("audit table.csv --quantiles 0.5=blind", "--horizon 1 for one row ahead"),
        (f"{AUDIT} --alpha 5", "alpha must be"),
        (f"{AUDIT} --alpha some", "Invalid value for '--alpha'"),
        (f"{AUDIT} --quantiles high=oracle", "a level must be a number"),
        (f"{AUDIT} --quantiles 0.50=oracle", "give each level once"),
        (f"{AUDIT} --intervals 0.8=blind", "intervals must be"),
        (f"{AUDIT} --features 'previous_hit(2)'", "cannot use 'previous_hit(2)'"),
        (f"{AUDIT} --skeptic \"__import__('os').mkdir('ran')\"", "must be one of FTRL"),
        (f"{AUDIT} --skeptic 'ONS(rate=open(1))'", "must be one of FTRL"),
        (f"{AUDIT} --skeptic 'ONS('", "cannot read 'ONS('"),
        (f"{AUDIT} --output ./table.csv", "will not be overwritten"),
        (f"{AUDIT} --output out.xlsx", "--output must end in"),
        (f"{AUDIT} --report table.csv", "--report must end in"),
        (f"{AUDIT} --report absent/page.html", "no such folder"),
        (f"{AUDIT} --table nothing", "--table must be one of"),
        (f"{AUDIT} --encoding klingon", "unknown encoding"),
        (f"{AUDIT} --config table.csv", "as TOML"),
        (f"{AUDIT} --config absent.toml", "cannot read absent.toml"),
        (f"{AUDIT} --config typo.toml", "try 'tolerance'"),
        ("confirm table.csv", "say what to confirm"),
        ("confirm table.csv --correction 'MeanShift(1, along=promo)'", "in quotes"),
    ],
)
def test_mistakes(command, message, folder):
    (folder / "typo.toml").write_text("tolerence = 0.1")
    done = run(command)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert sorted(path.name for path in folder.iterdir()) == ["table.csv", "typo.toml"]
    assert pl.read_csv("table.csv").equals(FRAME)


def test_a_name_cannot_give_the_terminal_orders():
    FRAME.with_columns(promo=pl.format("\x1b[2J{}", "promo")).write_csv("table.csv")
    assert "when promo is \\x1b[2Jtrue" in run(AUDIT).stdout


def test_progress_shows_on_a_terminal_or_when_asked_for():
    assert "Betting" in run(f"{AUDIT} --progress").stderr
    screen, terminal = pty.openpty()
    code = "from sidebet._cli import main, output; output._PATIENCE = 0; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, *shlex.split(AUDIT)],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
    )
    assert (done.returncode, done.stdout.decode()) == (3, f"{EXPECTED}\n")
    assert "━".encode() in os.read(screen, 1 << 16)
