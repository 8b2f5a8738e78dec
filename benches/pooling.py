"""Median rows until a fault that 1,000 series share is found, beside a bettor who knows the fault."""

import numpy as np
import polars as pl
import sidebet as sb
from detection import FAULTS, median
from scipy.stats import norm

SHAPE, LEVEL = (1000, 4000), 0.9

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    print(f"{'':20}" + "".join(f"{name:>10}" for name in ("alone", "pooled", "oracle", "fleet")))
    for name in "bias", "a common flag", "a rare flag", "a slope", "five small slopes":
        x = rng.normal(size=(*SHAPE, 8))
        x[..., :2] = rng.random((*SHAPE, 2)) < (0.25, 0.1)
        chance, features = norm.cdf(norm.ppf(LEVEL) - FAULTS[name](x)), {f"x{at}": x[..., at] for at in range(8)}
        is_hit, (ids, steps) = rng.random(SHAPE) < chance, np.indices(SHAPE)
        columns = {"id": ids, "t": steps + 1, "y": np.where(is_hit, -1.0, 1.0)} | features
        frame = pl.DataFrame({key: one.ravel() for key, one in columns.items()}).with_columns(q=0.0)
        alone, pooled = (
            sb.audit(frame, quantiles={LEVEL: "q"}, horizon=1, features=list(features), pool=pool)
            for pool in (False, True)
        )
        has_won = np.log(np.where(is_hit, chance / LEVEL, (1 - chance) / (1 - LEVEL))).cumsum(1) >= np.log(20)
        delays = [result.series["rejected_at"].fill_null(0).to_numpy() for result in (alone, pooled)]
        delays += [has_won.any(1) * (has_won.argmax(1) + 1), alone.fleet["rejected_at"].fill_null(0).to_numpy()]
        print(f"{name:20}" + "".join(f"{median(one, 0):10.0f}" for one in delays))
