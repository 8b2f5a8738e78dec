"""The examples and the code in the docs run, and show what they claim."""

import doctest
import runpy
import sys
from pathlib import Path

import polars as pl
import pytest
import sidebet as sb

ROOT = Path(__file__).parent.parent


def run(name, **options):
    return runpy.run_path(str(ROOT / "examples" / name), **options)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))], ids=lambda page: page.name
)
def test_docs(page):
    text = page.read_text(encoding="utf-8")
    assert text.count("```python") == 0, "write examples as pycon sessions, so that they are checked"
    test = doctest.DocTestParser().get_doctest(text.replace("```\n", "\n"), {}, page.name, str(page), 0)
    assert doctest.DocTestRunner().run(test).failed == 0


def test_demo(capsys):
    run("demo.py")
    marginal, aware = capsys.readouterr().out.split("-" * 40)
    assert "\n0 of 1,000 series flagged" in marginal
    assert "1,000 of 1,000 series flagged" in aware
    assert "blind_q0.9 is too low when promo is true" in aware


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
    sales.rename(names).write_parquet(tmp_path / "sales.parquet")
    monkeypatch.setattr(sys, "argv", ["rossmann.py", str(tmp_path / "sales.parquet")])
    run("rossmann.py")
    totals = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Ever rejected")]
    assert totals == ["Ever rejected: 0 of 5 stores", "Ever rejected: 5 of 5 stores"]
