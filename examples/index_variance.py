"""Should one-day forecasts of stock index returns be wider or narrower?

Usage: python examples/index_variance.py FORECASTS.parquet

The file needs the columns series, model, date, y, mean and sigma. Each forecast is read as a normal distribution.
"""

import argparse

import polars as pl
import sidebet as sb
from sidebet.corrections import VarianceScale

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("path", help="a Parquet file of forecasts and returns")
returns = pl.read_parquet(parser.parse_args().path).cast({"date": pl.Date})
for factor in 1.25, 0.8:
    result = sb.confirm(
        returns,
        outcome="y",
        series=["model", "series"],
        time="date",
        source=sb.sources.Normal(mean="mean", sd="sigma"),
        correction=VarianceScale(factor),
    )
    print(result, result.series.select("model", "series", "log_e", "confirmed_at", "refuted_at"), sep="\n", end="\n\n")
