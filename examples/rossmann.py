"""Audit one-day forecasts of Rossmann store sales, first marginally and then with promotions and Saturdays.

Usage: python examples/rossmann.py FORECASTS.parquet

The file needs the columns Store, Date, Sales, Promo, DayOfWeek (6 is Saturday) and q0.9.
"""

import argparse

import polars as pl
import sidebet as sb

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("path", help="a Parquet file of forecasts and sales")
forecasts = pl.read_parquet(parser.parse_args().path).with_columns(
    pl.col("Promo").cast(pl.Boolean), Saturday=pl.col("DayOfWeek") == 6
)
for features in [], ["Promo", "Saturday"]:
    result = sb.audit(
        forecasts, outcome="Sales", quantiles={0.9: "q0.9"}, series="Store", time="Date", horizon=1, features=features
    )
    print(result)
    print(f"\nEver rejected: {result.series['rejected_at'].count()} of {result.series.height} stores\n")
