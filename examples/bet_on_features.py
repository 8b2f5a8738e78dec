"""The simulated findings of "Bet on Features" (Antonov, Mukherjee, Pibernik and Choe, arXiv 2607.11653)."""

import polars as pl
import sidebet as sb

LEVELS = 0.1, 0.5, 0.9
SKEPTICS = sb.skeptics.Portfolio(), sb.skeptics.ONS(), sb.skeptics.OGD(), sb.skeptics.FTRL()
VIEWS = {
    "marginal": [],
    "promo": ["promo"],
    "saturday": ["saturday"],
    "log_price": ["log_price"],
    "all three": ["promo", "saturday", "log_price"],
}


def rejection_rates(frame: pl.DataFrame, views: dict[str, list], **options) -> pl.DataFrame:
    """The share of series ever rejected, by what the skeptic sees, quantile and skeptic."""
    rows = []
    for view, features in views.items():
        for skeptic in SKEPTICS:
            tests = sb.audit(frame, **options, horizon=1, features=features, skeptic=skeptic).tests
            rates = tests.group_by("quantile", maintain_order=True).agg(pl.col("rejected_at").is_not_null().mean())
            rows += [(view, level, type(skeptic).__name__, rate) for level, rate in rates.iter_rows()]
    long = pl.DataFrame(rows, ["sees", "quantile", "skeptic", "rate"], orient="row")
    return long.pivot("skeptic", index=["sees", "quantile"])


def retail(forecaster: str) -> pl.DataFrame:
    quantiles = {level: f"{forecaster}_q{level}" for level in LEVELS}
    sales = sb.simulate.retail(series=1000, days=730, quantiles=LEVELS)
    return rejection_rates(sales, VIEWS, outcome="sales", quantiles=quantiles, series="store", time="date")


def markov(persistence: float) -> pl.DataFrame:
    hits = sb.simulate.markov_hits(series=1000, steps=730, persistence=persistence)
    views = {"marginal": [], "previous hit": [sb.features.previous_hit()]}
    return rejection_rates(hits, views, outcome="outcome", quantiles={0.5: "forecast"}, series="series", time="step")


if __name__ == "__main__":
    pl.Config.set_tbl_rows(-1).set_tbl_hide_column_data_types().set_tbl_hide_dataframe_shape()
    print("Share of 1,000 series rejected within 730 rows, at alpha = 0.05\n")
    print("The negative binomial oracle", retail("oracle"), sep="\n", end="\n\n")
    print("The feature-blind forecaster", retail("blind"), sep="\n", end="\n\n")
    print("Markov hits that alternate", markov(-0.3), sep="\n", end="\n\n")
    print("Markov hits that cluster", markov(0.3), sep="\n")
