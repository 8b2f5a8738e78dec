"""The command as a daily job: who is woken, what is written, and what a kill can lose."""

import json
import os
import re
import signal
import subprocess
import sys
import threading
from datetime import date
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import assert_same, long, run
from prometheus_client.parser import text_string_to_metric_families
from scipy.stats import norm

t = pl.col("t")
JOB = "update --state kept --horizon 1 --features ''"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(series, days, bias=0.0):
    y = np.random.default_rng(0).normal(bias, size=(series, days))
    return long(y=y, **{f"q{level}": norm.ppf(level) for level in (0.1, 0.9)})


def update(rows, more=""):
    rows.write_parquet("day.parquet")
    return run(f"{JOB} day.parquet {more}")


def test_a_wrong_fleet_is_an_alarm_once():
    done = update(table(400, 28, 0.3).filter(t < 28))
    assert done.exit_code == run("audit day.parquet --horizon 1").exit_code == 3
    assert "1 new alarm; 0 still open and 0 acknowledged.\n  the fleet: flagged, first rejected at" in done.stdout
    assert update(table(400, 29, 0.3).filter(t=28)).exit_code == 0
    assert run("acknowledge --state kept --all").stdout == "Acknowledged 1 alarm.\n"


def waves(rng, series=60, days=200):
    """Each series' quantiles are exact given its own past. All share a factor that persists."""
    factor, mean, variance, columns = 0.0, np.zeros(series), 0.2, []
    for _ in range(days):
        factor = 0.8 * factor + rng.normal(0, (0.2 * 0.36) ** 0.5)
        y, gain = factor + rng.normal(0, 0.8**0.5, series), variance / (variance + 0.8)
        columns.append((y, mean + norm.ppf(0.9) * (variance + 0.8) ** 0.5, mean))
        mean, variance = 0.8 * (mean + gain * (y - mean)), 0.64 * variance * (1 - gain) + 0.2 * 0.36
    y, high, median = np.transpose(columns, (1, 2, 0))
    return long(y=y, **{"q0.9": high, "q0.5": median})


def test_waves_of_misses_rarely_wake_anyone_however_often_they_look():
    rng = np.random.default_rng(0)
    frame = pl.concat(waves(rng).with_columns(pl.col("id") + 60 * zone, zone=zone) for zone in range(100))
    monitor, woken = sb.AuditMonitor(horizon=1, group="zone"), set()
    for _, rows in frame.sort("t").group_by(t // 5, maintain_order=True):
        monitor.update(rows)
        woken |= set(monitor.announce().filter(alarm="fleet")["zone"])
    assert monitor.result().fleet["rejected_at"].is_not_null().sum() > 15
    # A first wave cannot be told from a fault, so some are woken.
    assert len(woken) <= 10


def test_an_outage_shows_on_its_first_day():
    frame = table(400, 31).with_columns(pl.col("y") + 3 * (t == 30), t.cast(pl.Date))
    done = update(frame)
    assert done.exit_code == 0
    assert "Latest period (1970-01-31): q0.9 covered 5% of 400 outcomes, against 90% usually." in done.stdout
    latest = json.loads(run("status --state kept --format json").stdout)["latest"]
    assert [row["forecast"] for row in latest] == ["q0.1", "q0.9", "the 80% interval"]
    last, earlier = (frame.filter(is_chosen) for is_chosen in (t == t.max(), t < t.max()))
    shares = [rows.select(pl.col("y").is_between("q0.1", "q0.9").mean()).item() for rows in (last, earlier)]
    assert [latest[2]["observed"], latest[2]["usual"]] == pytest.approx(shares)


def test_a_feed_is_stale_when_most_series_are():
    frame = table(50, 60).with_columns(**{"q0.1": -1.4, "q0.9": 1.4}).with_columns(pl.col("y").clip(-1.4, 1.4))
    assert update(frame.filter(t < 40)).exit_code == 0
    assert update(frame.filter(t >= 40).drop("y")).exit_code == 0
    done = update(frame.filter(id=0), "--format json")
    assert done.exit_code == 4
    assert [row["status"] for row in json.loads(done.stdout)["unjudged"]] == ["stale"] * 49
    ids = " ".join(f"--id {id}" for id in range(1, 50))
    assert run(f"retire --state kept {ids}").stdout == "Retired 49 series.\n"
    assert update(frame.filter(id=0, t=59).with_columns(t=60)).exit_code == 0


def test_a_mistyped_year_does_not_disable_stale_after():
    frame = table(5, 20).with_columns(t.cast(pl.Date))
    typo = frame.head(1).with_columns(t=date(2142, 1, 1))
    done = update(pl.concat([frame, typo]), "--stale-after 3d")
    assert "Stale feed: the latest outcome of most series is of 1970-01-20." in done.stdout


def test_metrics_keep_names_as_text():
    name = 'a "quoted"\nname\\'
    update(table(5, 100, 2).with_columns(model=pl.lit(name)), "--metrics sidebet.prom")
    families = text_string_to_metric_families(Path("sidebet.prom").read_text(encoding="utf-8"))
    samples = {family.name.removeprefix("sidebet_"): family.samples for family in families}
    assert [samples[name][0].value for name in ("series", "flagged_series", "alarming_fleets", "stale_feed")] == [
        5,
        5,
        1,
        0,
    ]
    assert {one.labels["status"]: one.value for one in samples["alarms"]} == {"new": 6, "open": 0, "acknowledged": 0}
    assert {one.labels["model"] for one in samples["coverage"]} == {name}


#: Runs the command, and kills it just before its n-th call that writes a file or prints.
KILLED = """
import os, signal, sys
from sidebet._cli import main, output
left, number = iter(range(int(sys.argv.pop(1)))), int(sys.argv.pop(1))

def deadly(function):
    def call(*arguments, **options):
        if next(left, None) is None:
            os.kill(os.getpid(), number)
        return function(*arguments, **options)
    return call

os.fsync, output.show = deadly(os.fsync), deadly(output.show)
main()
"""


def killed_at(step, number=signal.SIGKILL):
    command = [sys.executable, "-c", KILLED, str(step), str(int(number)), "update", "--state", "kept", "day.parquet"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TMPDIR": "temporary"})


def test_kills_at_every_step_lose_no_row_and_no_alarm():
    frame, outcomes = table(3, 60, 2), []
    while not outcomes or outcomes[-1][0] != 3:
        subprocess.run(["rm", "-rf", "kept"], check=True)
        update(frame.filter(t=0))
        frame.write_parquet("day.parquet")
        done = killed_at(len(outcomes))
        monitor = sb.load("kept")
        has_rows = monitor.result().series["n"][0] == 60
        was_printed = "4 new alarms" in done.stdout
        assert has_rows or not was_printed
        monitor.update(frame)
        assert was_printed or monitor.alarms().filter(status="new").height == 4
        outcomes.append((done.returncode, has_rows, was_printed))
    assert {outcome[1:] for outcome in outcomes} == {(False, False), (True, False), (True, True)}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_traceback_and_no_temporary_file(number):
    Path("temporary").mkdir()
    update(table(3, 1))
    before = sorted(Path("kept").iterdir())
    table(3, 60).write_parquet("day.parquet")
    done = killed_at(3, number)
    assert (done.returncode, done.stderr) == (128 + number, "")
    assert (sorted(Path("kept").iterdir()), list(Path("temporary").iterdir())) == (before, [])


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_an_alarm_that_could_not_be_printed_is_new_again():
    update(table(3, 1))
    table(3, 60, 2).write_parquet("day.parquet")
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "sidebet", "update", "--state", "kept", "day.parquet"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "error: cannot print the result: No space left on device\n")
    assert sb.load("kept").alarms()["status"].to_list() == ["new"] * 4


class Bucket(SimpleHTTPRequestHandler):
    """The little of S3 that reading takes: listing, and ranges of objects. Its objects are the files of a folder."""

    def log_message(self, *arguments):
        pass

    def do_GET(self):
        path = Path(self.directory, urlsplit(self.path).path.lstrip("/").replace("%3D", "="))
        status, headers = 200, {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT", "ETag": "one"}
        if "list-type" in self.path:
            entry = "<Contents><Key>{}</Key><Size>{}</Size><LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
            files = (entry.format(one.relative_to(path), one.stat().st_size) for one in sorted(path.rglob("*.*")))
            data = f"<ListBucketResult>{''.join(files)}</ListBucketResult>".encode()
        elif not path.is_file() or "Credential=dummy/" not in self.headers.get("Authorization", ""):
            status, data = 404, b""
        else:
            data = whole = path.read_bytes()
            if wanted := self.headers.get("Range"):
                first, last = wanted.removeprefix("bytes=").split("-")
                start = int(first) if first else max(len(whole) - int(last), 0)
                status, data = 206, whole[start : int(last) + 1 if first and last else None]
                headers["Content-Range"] = f"bytes {start}-{start + len(data) - 1}/{len(whole)}"
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(data)}).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data)

    def do_HEAD(self):
        self.do_GET()


@pytest.fixture
def storage(tmp_path):
    """The environment of a command that is to read from a server on this machine."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Bucket, directory=str(tmp_path / "objects")))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    others = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith("AWS") and "PROXY" not in name.upper()
    }
    yield others | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}",
        "AWS_ALLOW_HTTP": "true",
        "AWS_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "not-a-real-secret",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    server.shutdown()
    server.server_close()


def test_inputs_from_object_storage(storage):
    frame = table(2, 40, 1)
    for (id,), rows in frame.group_by("id"):
        (folder := Path(f"objects/bucket/forecasts/id={id}")).mkdir(parents=True)
        rows.drop("id", "y").write_parquet(folder / "rows.parquet")
    frame["id", "t", "y"].write_ipc("objects/bucket/sales.arrow")

    def command(*arguments):
        job = [sys.executable, "-m", "sidebet", "update", "--state", "kept", "--horizon", "1", *arguments]
        return subprocess.run(job, capture_output=True, text=True, env=storage)

    done = command("s3://bucket/forecasts/*/*.parquet", "--actuals", "s3://bucket/sales.arrow", "--report", "page.html")
    assert (done.returncode, done.stderr) == (3, "")
    assert_same(sb.load("kept").result(), sb.audit(frame, horizon=1))
    written = b"".join(path.read_bytes() for path in [Path("page.html"), *Path("kept").iterdir()])
    assert b"not-a-real-secret" not in written + done.stdout.encode()
    absent = command("s3://bucket/absent.parquet")
    assert (absent.returncode, "cannot read s3://bucket/absent.parquet" in absent.stderr) == (2, True)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("s3://me:hunter2@bucket/a.parquet", "has a password"),
        ("az://box/a.parquet?sig=hunter2", "or a query"),
        ("gs://bucket/table", "must end in"),
    ],
)
def test_urls_that_are_refused_before_any_request(url, message):
    with pytest.raises(sb.InputError, match=message) as raised:
        sb.audit(url, horizon=1)
    assert "hunter2" not in str(raised.value)


def test_the_recipes_for_production():
    page = (Path(__file__).parents[1] / "docs/guides/daily-job.md").read_text(encoding="utf-8")
    blocks = {kind: "".join(re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL)) for kind in ("sh", "crontab", "yaml")}
    frame = table(2, 40, 2).with_columns(id=pl.format("00{}", pl.col("id") + 7), promo=t % 2)
    frame.drop("y").write_parquet("forecasts.parquet")
    frame["id", "t", "y"].write_csv("sales.csv")
    first, *others = (line.removeprefix("sidebet ").partition("#")[0] for line in blocks["sh"].splitlines())
    assert run(first).exit_code == 3

    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    nightly = blocks["crontab"].split(maxsplit=5)[-1]
    mail = subprocess.check_output(nightly, shell=True, text=True, env=os.environ | {"PATH": path})
    assert "Stale feed" in mail
    assert [run(line).exit_code for line in others] == [0] * 4
    for gauge in re.findall(r"sidebet_\w+", blocks["yaml"]):
        assert f"# TYPE {gauge} gauge" in Path("sidebet.prom").read_text(encoding="utf-8")


def test_json_and_metrics_come_before_there_is_any_forecast():
    outcome = update(table(2, 5).clear(), "--time t --format json --metrics job.prom")
    assert (outcome.exit_code, json.loads(outcome.stdout)["stale_feed"]) == (4, True)
    assert "sidebet_stale_feed 1.0" in Path("job.prom").read_text()


def test_no_output_replaces_a_reference_a_repair_or_another_output():
    rows = table(5, 300, bias=2.0)
    rows.write_csv("rows.csv")
    rows.write_csv("reference.csv")
    Path("repair.json").write_text(sb.audit(rows, time="t", horizon=1).propose().to_json())
    before = [path.read_bytes() for path in map(Path, ("reference.csv", "repair.json"))]
    confirm = "--source 'Normal(0, 1)' --correction 'MeanShift(1)' --reference reference.csv"
    for command, message in {
        f"update rows.csv --state kept {confirm} -o reference.csv": "one of the inputs",
        "compare rows.csv --repair repair.json -o repair.json": "one of the inputs",
        "audit rows.csv --horizon 1 --propose new.json -o new.json": "two outputs",
    }.items():
        assert message in run(command).stderr
    assert [path.read_bytes() for path in map(Path, ("reference.csv", "repair.json"))] == before
