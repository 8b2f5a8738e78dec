"""Audit the first half of some forecasts of Rossmann store sales, propose a repair, and test it on the second half.

Usage: python examples/rossmann_repair.py FORECASTS.parquet

The file needs the columns Store, Date, Sales, Open, Promo, q0.1, q0.5 and q0.9.
"""

import argparse

import polars as pl
import sidebet as sb

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("path", help="a Parquet file of forecasts and sales")
table = pl.read_parquet(parser.parse_args().path).with_columns(Closed=pl.col("Open") == 0)
is_early = pl.col("Date") <= pl.col("Date").median()

features = ["Promo", sb.features.weekday()]
audit = sb.audit(
    table.filter(is_early), outcome="Sales", horizon=1, quantiles=[0.1, 0.5, 0.9], features=features, exclude="Closed"
)
repair = audit.propose()
comparison = sb.compare(table.filter(~is_early), challenger=repair)
print(audit, repair, comparison, sep="\n\n")
print(comparison.losses.group_by("quantile").agg(pl.mean("champion_loss", "challenger_loss")).sort("quantile"))
