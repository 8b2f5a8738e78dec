"""Choose class weights for influenza trend forecasts on the early weeks, and test them on the later ones.

Usage: python examples/flusight_trends.py FORECASTS.parquet

The file needs model_id, location, reference_date, target_end_date, horizon (0 is the next week), label, and a
column p_LABEL for each label.
"""

import argparse

import polars as pl
import sidebet as sb

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("path", help="a Parquet file of class probabilities and labels")
forecasts = pl.read_parquet(parser.parse_args().path).filter(horizon=0)
columns = {name.removeprefix("p_"): name for name in forecasts.columns if name.startswith("p_")}
dates = forecasts["reference_date"].unique().sort()
split = dates[len(dates) // 3]


def fit(early: pl.DataFrame, groups: list[list[str]]) -> sb.corrections.LabelShift:
    """Weigh each group of labels by how often it occurred over how often it was expected, with one added to both."""
    weights = {}
    for labels in groups:
        expected = sum(early[columns[label]].sum() for label in labels)
        weights |= dict.fromkeys(labels, round((early["label"].is_in(labels).sum() + 1) / (expected + 1), 2))
    return sb.corrections.LabelShift(weights)


# Rises give way to falls as a season goes on, so a weight for each label may not last. One for size may.
each_label = [[label] for label in columns]
by_size = [[label for label in columns if label.startswith("large") == large] for large in (True, False)]
source = sb.sources.Categorical(columns)
for (model,), rows in forecasts.sort("model_id").partition_by("model_id", as_dict=True).items():
    early, late = rows.filter(pl.col("reference_date") < split), rows.filter(pl.col("reference_date") >= split)
    for groups in each_label, by_size:
        result = sb.confirm(
            late,
            outcome="label",
            series="location",
            time="target_end_date",
            source=source,
            correction=fit(early, groups),
        )
        print(f"{model}, with weights from before {split:%Y-%m-%d}", result, sep="\n", end="\n\n")
