"""The examples and the code in the docs run, and show what they claim."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from panels import failed_examples, long

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
#: The page on Spark runs in test_parts.py, which has a cluster.
LOCAL_PAGES = [page for page in PAGES if page.stem != "spark"]


def run(name, **options):
    return runpy.run_path(str(ROOT / "examples" / name), **options)


def run_on(name, frame, tmp_path, monkeypatch, capsys):
    frame.write_parquet(tmp_path / "table.parquet")
    monkeypatch.setattr(sys, "argv", [name, str(tmp_path / "table.parquet")])
    run(name)
    return capsys.readouterr().out


@pytest.mark.parametrize("page", LOCAL_PAGES, ids=lambda page: page.name)
def test_docs(page):
    assert failed_examples(page) == 0


def test_the_reference_has_every_public_name():
    page = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    assert [name for name in sb.__all__ if f"`sb.{name}`" not in page] == ["__version__"]


def anchors(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_lead_somewhere():
    for page in ROOT / "CHANGELOG.md", *PAGES:
        for link in re.findall(r"]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), (page, link)
            if anchor:
                assert anchor in anchors(target), (page, link)


def test_the_findings_of_the_paper():
    paper = run("bet_on_features.py")

    def rates(table, **where):
        return (table.filter(**where) if where else table).drop("sees", "quantile").to_numpy()

    assert rates(paper["retail"]("oracle")).max() <= 0.05
    blind = paper["retail"]("blind")
    assert rates(blind, sees="marginal").max() <= 0.05
    for view in "promo", "saturday", "log_price":
        assert rates(blind, sees=view, quantile=0.5).min() > 0.9
    markov = paper["markov"](-0.3)
    assert rates(markov, sees="marginal").max() <= 0.05
    assert rates(markov, sees="previous hit").min() > 0.99


def test_rossmann(tmp_path, monkeypatch, capsys):
    names = {"store": "Store", "date": "Date", "sales": "Sales", "promo": "Promo", "blind_q0.9": "q0.9"}
    sales = sb.simulate.retail(series=5).with_columns(DayOfWeek=pl.col("date").dt.weekday())
    output = run_on("rossmann.py", sales.rename(names), tmp_path, monkeypatch, capsys)
    totals = [line for line in output.splitlines() if line.startswith("Ever rejected")]
    assert totals == ["Ever rejected: 0 of 5 stores", "Ever rejected: 5 of 5 stores"]


def test_rossmann_repair(tmp_path, monkeypatch, capsys):
    names = {"store": "Store", "date": "Date", "sales": "Sales", "promo": "Promo"}
    sales = sb.simulate.retail(series=5).select(pl.exclude("^oracle.*$"), Open=1).rename(names)
    sales = sales.rename(lambda name: name.removeprefix("blind_"))
    assert "In expected loss over all series, the repair is better" in run_on(
        "rossmann_repair.py", sales, tmp_path, monkeypatch, capsys
    )


def test_the_tables_of_the_corrections_paper():
    paper, rng = run("predictive_corrections.py"), np.random.default_rng(1)
    found = paper["experiments"](1000, rng)
    assert found.height == 31
    assert found.select(pl.col("rate_gap", "log_e_gap").abs().max()).max_horizontal().item() < 3.5
    usual = found.filter(pl.col("paper_rate") > 0.5).drop_nulls("paper_time")
    np.testing.assert_allclose(usual["time"], usual["paper_time"], rtol=0.15)
    assert paper["label_shift_gap"](rng) < 1e-12
    for name, ours, theirs in paper["analysis"](3000, rng):
        # The figures of section 5.10 come from about a hundred crossings. The others are printed to three decimals.
        assert ours == pytest.approx(theirs, **({"rel": 0.3} if name.startswith("5.10") else {"abs": 6e-4})), name


def test_index_variance(tmp_path, monkeypatch, capsys):
    returns = long(y=np.random.default_rng(0).normal(0, 1.2, 2000), mean=0.0, sigma=1.0, model="m")
    output = run_on("index_variance.py", returns.rename({"id": "series", "t": "date"}), tmp_path, monkeypatch, capsys)
    wider, narrower = output.split("Test of")[1:]
    assert "Confirmed in 1 series" in wider
    assert "Refuted in 1 series" in narrower


def test_flusight_trends(tmp_path, monkeypatch, capsys):
    labels = np.random.default_rng(0).choice(["stable", "large_increase"], (2, 300))
    weeks = long(label=labels, p_stable=0.8, p_large_increase=0.2, model_id="m", horizon=0).cast({"t": pl.Date})
    weeks = weeks.rename({"id": "location"}).with_columns(reference_date="t", target_end_date="t")
    assert run_on("flusight_trends.py", weeks, tmp_path, monkeypatch, capsys).count("Confirmed in 2 series") == 2
