"""The change detector's run length with right forecasts, and its delay after a short and a long healthy history."""

import numpy as np
import polars as pl
import sidebet as sb
from scipy import stats

RNG = np.random.default_rng(0)
#: The outcomes before a break, those on promotions after it, and the quantile.
CASES = {
    "normal, q0.9": (stats.norm(), stats.norm(1), 0.9),
    "Poisson 4, q0.5": (stats.poisson(4), stats.poisson(7), 0.5),
    "Poisson 0.3, q0.9": (stats.poisson(0.3), stats.poisson(1.2), 0.9),
}


def changes(case, series, healthy, broken, run_length):
    (before, after, level), shape = CASES[case], (series, healthy + broken)
    ids, steps = np.indices(shape)
    promo, others = RNG.random(shape) < 0.3, {f"x{number}": RNG.normal(size=shape) for number in range(3)}
    y = np.where(promo & (steps >= healthy), after.rvs(shape, random_state=RNG), before.rvs(shape, random_state=RNG))
    frame = pl.DataFrame({name: one.ravel() for name, one in dict(id=ids, t=steps, y=y, promo=promo, **others).items()})
    frame = frame.with_columns(q=before.ppf(level))
    return sb.audit(
        frame, quantiles={level: "q"}, horizon=1, features=["promo", *others], run_length=run_length
    ).changes


if __name__ == "__main__":
    print(f"{'':20}{'alarms, of 5,000':>22}{'delay after 500':>18}{'after 10,000':>15}")
    for case in CASES:
        alarms = changes(case, 500, 10_000, 0, 1000)["alarms"].sum()
        firsts = {healthy: changes(case, 500, healthy, 1000, 1e5)["first_alarm"] - healthy for healthy in (500, 10_000)}
        short, long = (delays.filter(delays >= 0).median() for delays in firsts.values())
        print(f"{case:20}{alarms:22,}{short:18.0f}{long:15.0f}")
