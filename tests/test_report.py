"""Plots and the report."""

import base64
import re
import shutil
import subprocess
import sys
from html import escape
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import COLUMN_FEATURES, KEYS, QUANTILES, long, messy

RNG = np.random.default_rng(0)
RESULT = sb.audit(
    messy(0, series=6, steps=400, horizons=(1, 3)), **KEYS, quantiles=QUANTILES, horizon="h", features=COLUMN_FEATURES
)


def page(result, tmp_path):
    result.report(tmp_path / "report.html")
    return (tmp_path / "report.html").read_text(encoding="utf-8")


def pictures(html):
    return [ElementTree.fromstring(base64.b64decode(data)) for data in re.findall(r'base64,(.*?)"', html)]


def test_the_page_leads_with_faults_and_then_what_was_not_judged(tmp_path):
    html = page(RESULT, tmp_path)
    assert re.findall("<h[12]>(.*?)<", html)[:3] == [
        "Forecasts are wrong in 6 of 6 series",
        "What is wrong",
        "What could not be judged",
    ]
    assert re.search(r"too low when promo is true[^<]*</b> it covers \d+% of outcomes there \(\d+ to \d+%\)", html)
    assert "missing outcome, settled as a tie" in html
    assert len(pictures(html)) == 5
    assert not re.search(r"<script|<link|(src|href)=\"(?!data:)", html)
    assert html == page(RESULT, tmp_path)


def test_a_notebook_gets_the_faults_and_no_page():
    html = RESULT._repr_html_()
    assert "What is wrong" in html
    assert "<body" not in html
    assert RESULT.plot_overview()._repr_png_().startswith(b"\x89PNG")


def test_users_text_stays_text(tmp_path):
    evil = '<b>x</b>"$\\frac{$_\x1b 東京'
    flag = RNG.random((2, 300)) < 0.5
    frame = long(y=RNG.normal(2.0 * flag - 1), q=0, kind=np.where(flag, evil, "b")).with_columns(
        id=evil + pl.col("id").cast(str)
    )
    options = {"models": {evil: {0.5: "q"}}, "horizon": 1, "features": ["<i>kind"]}
    result = sb.audit(frame.rename({"kind": "<i>kind"}), **KEYS, **options)
    html = page(result, tmp_path)
    for text in html, result._repr_html_():
        assert "<b>x" not in text
        assert "<i>kind" not in text
        assert escape("<b>x</b>") in text
    assert any('<b>x</b>"$\\frac{$' in "".join(picture.itertext()) for picture in pictures(html))


def test_the_page_stays_small(tmp_path):
    frame = long(y=RNG.normal(1, size=(20_000, 25)), q=0).with_columns(id=pl.col("id").cast(str) + "x" * 999)
    models = {f"model {number}": {0.1: "q"} for number in range(40)}
    for result in (
        sb.audit(frame, **KEYS, quantiles={0.5: "q"}, horizon=1),
        sb.audit(frame.head(500), **KEYS, models=models, horizon=1),
    ):
        assert len(page(result, tmp_path)) < 500_000
    assert (
        len(page(sb.audit(long(y=RNG.normal(size=200_000), q=0), **KEYS, quantiles={0.5: "q"}, horizon=1), tmp_path))
        < 200_000
    )


def test_quiet_and_empty_results_and_monitors(tmp_path):
    options = {"outcome": "y", "time": "t", "quantiles": {0.5: "q"}, "horizon": 1}
    (monitor := sb.AuditMonitor(**options)).update(long(y=RNG.normal(size=50), q=0))
    for result in monitor.result(), sb.audit(long(y=[np.nan], q=0), **options):
        html = page(result, tmp_path)
        assert "No evidence that the forecasts are wrong" in html
        assert len(pictures(html)) == 1


def test_a_confirmation(tmp_path):
    frame = long(y=RNG.normal([[1], [0]], size=(2, 60)))
    result = sb.confirm(frame, source=sb.sources.Normal(0, 1), correction=sb.corrections.MeanShift(1))
    assert "The correction is confirmed in 1 of 2 series" in page(result, tmp_path)
    path, upper, lower, _ = result.plot_paths([1]).axes[0].lines
    np.testing.assert_allclose(path.get_ydata() * np.log(10), result.paths([1])["log_e"])
    assert 10 ** upper.get_ydata()[0] == pytest.approx(10 ** -lower.get_ydata()[0]) == pytest.approx(20)


def test_paths_show_the_marginal_test_beside_the_full_one():
    full, marginal, boundary, _ = RESULT.plot_paths([2]).axes[0].lines
    np.testing.assert_allclose(full.get_ydata() * np.log(10), RESULT.paths([2])["log_e"])
    tests = RESULT.features.filter(id=2, feature="marginal")["log_e"]
    assert 10 ** marginal.get_ydata()[-1] == pytest.approx(tests.exp().mean())
    assert 10 ** boundary.get_ydata()[0] == pytest.approx(20)


def test_hit_rates_and_the_overview_show_the_tables():
    axes = RESULT.plot_hit_rates([4], quantile=0.9, horizon=3).axes[0]
    assert [label.get_text() for label in axes.get_yticklabels()][:3] == ["all rows", "price: low", "price: high"]
    assert axes.lines[1].get_xdata()[1] == RESULT.tests.filter(id=4, quantile=0.9, horizon=3)["hit_rate"].item()
    shares = RESULT.tests.group_by("horizon", "quantile", maintain_order=True).agg(
        pl.col("rejected_at").is_not_null().mean()
    )
    np.testing.assert_allclose(RESULT.plot_overview().axes[1].images[0].get_array().ravel(), shares["rejected_at"])
    for options in {"quantile": 0.8}, {"horizon": 2}, {"model": "a"}:
        with pytest.raises(sb.InputError, match="must be one of"):
            RESULT.plot_hit_rates(**options)


def test_coverage_by_horizon_and_by_level_is_that_of_the_rows():
    y = RNG.normal(size=(3, 200))
    frames = [long(y=y, h=h, **{"a_q0.1": -1 / h, "a_q0.9": 1 / h, "b_q0.1": -9, "b_q0.9": 9}) for h in (1, 2)]
    result = sb.audit(pl.concat(frames), **KEYS, horizon="h")
    best, worst, promised = result.plot_coverage().axes[0].lines
    np.testing.assert_allclose(best.get_ydata(), [(abs(y) < 1).mean(), (abs(y) < 0.5).mean()])
    assert (worst.get_label(), *worst.get_ydata(), promised.get_ydata()[0]) == ("b", 1, 1, 0.8)
    curve = result.plot_reliability(model="a").axes[0].lines[0]
    np.testing.assert_allclose(curve.get_xydata()[1], [0.9, ((y < 1).mean() + (y < 0.5).mean()) / 2])


def test_misses_are_marked_against_the_latest_forecasts_but_not_on_excluded_rows():
    y = RNG.normal(size=(2, 100))
    is_closed = np.arange(100) % 7 == 0
    frames = [long(y=y, h=h, closed=is_closed, **{"q0.1": -h, "q0.9": h}) for h in (3, 1)]
    result = sb.audit(pl.concat(frames), **KEYS, horizon="h", exclude="closed")
    _, misses = result.plot_forecasts([1]).axes[0].lines
    assert misses.get_xdata().tolist() == np.flatnonzero((abs(y[1]) > 1) & ~is_closed).tolist()


def test_several_models_open_with_the_best_and_fold_each_away(tmp_path):
    frame = long(y=RNG.normal(size=(20, 200)), **{"far_q0.1": 1, "far_q0.9": 2, "near_q0.1": -0.8, "near_q0.9": 0.8})
    html = page(sb.audit(frame, **KEYS, horizon=1), tmp_path)
    assert "<h1>near has the lowest loss of 2 models, but its forecasts are wrong</h1>" in html
    assert "The 80% interval is too narrow: it covers 5" in html.split("</header>")[0]
    assert re.findall("<summary>(near|far): ", html) == ["near", "far"]
    assert "previous_hit" not in html
    uneven = frame.with_columns(pl.when(pl.col("t") > 100).then(pl.col("near_q0.1", "near_q0.9")))
    assert "lowest loss of" not in page(sb.audit(uneven, **KEYS, horizon=1), tmp_path)


def test_a_report_that_cannot_be_written(tmp_path):
    with pytest.raises(sb.InputError, match="cannot write"):
        RESULT.report(tmp_path / "absent" / "report.html")


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_demos_report_loads_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    subprocess.run([sys.executable, "-m", "sidebet", "demo", "--report", "demo.html"], cwd=tmp_path, check=True)
    with sync_playwright() as playwright:
        browser, complaints, requests = playwright.chromium.launch(executable_path=shutil.which("chromium")), [], []
        tab = browser.new_page(viewport={"width": 420, "height": 800})
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto((tmp_path / "demo.html").as_uri())
        assert tab.inner_text("h1") == "Forecasts are wrong in 1,000 of 1,000 series"
        assert "too low when promo is true" in tab.inner_text("td >> nth=0")
        assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 4
        assert tab.evaluate("document.documentElement.scrollWidth") <= 420
        browser.close()
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [(tmp_path / "demo.html").as_uri()]
