"""Rankings, beside Polars working out the mean loss of each model in each series."""

import numpy as np
import polars as pl
import pytest
import sidebet as sb
from tables import KEYS, LEVEL, reading, table


def with_models(frame, count):
    rng = np.random.default_rng(1)
    return frame.with_columns(
        pl.Series(f"m{number}", LEVEL + rng.normal(0, 0.01 + number / 1000, frame.height)) for number in range(count)
    )


def losses_in_polars(frame, names):
    errors = {name: pl.col("y") - pl.col(name) for name in names}
    losses = {name: pl.max_horizontal(LEVEL * error, (LEVEL - 1) * error) for name, error in errors.items()}
    return frame.with_columns(**losses).group_by("id").agg(pl.mean(*names))


@pytest.mark.parametrize(("count", "series", "steps"), [(5, 12_000, 400), (100, 1000, 400), (5, 10, 100)])
@pytest.mark.parametrize("wanted", ["models", "series"])
def test_rank(race, count, series, steps, wanted):
    frame = with_models(table(series, steps, 0).frame.drop("q"), count)
    names = frame.columns[-count:]

    def work():
        return getattr(sb.rank(frame, **KEYS, horizon=1, quantile=LEVEL, models=names), wanted)

    name = f"{count} models, {series:,} series: `{wanted}`"
    race("Rank", name, frame.height, work, {"Polars' losses": lambda: losses_in_polars(frame, names)}, reading(frame))
