"""The experiments of "Anytime-Valid Evidence for Prespecified Predictive Corrections" (Choi, arXiv 2608.08174).

Usage: python examples/predictive_corrections.py [RUNS]

It prints Markdown tables with the paper's figures in brackets.
"""

import sys
from typing import NamedTuple

import numpy as np
import polars as pl
import sidebet as sb
from scipy.stats import norm
from sidebet.corrections import BeyondTolerance, LabelShift, LearnedShift, MeanShift, Mixture, VarianceScale

STEPS, SD, PAPER_RUNS = 200, 0.8, 5000
SOURCE = sb.sources.Normal(mean="mu", sd=SD)
KEYS = {"outcome": "y", "series": "run", "time": "t"}


def shift(amount: float) -> MeanShift:
    return MeanShift(amount, along="g")


class Truth(NamedTuple):
    shift: float = 0.0
    variance: float = 1.0
    heavy_tails: bool = False
    adaptive: bool = False


SHIFT, WIDE, NULL, HEAVY = Truth(shift=0.45), Truth(variance=1.8), Truth(), Truth(heavy_tails=True)
MIXTURE = Mixture([shift(amount) for amount in (-0.45, 0.225, 0.45, 0.675, 0.9)])
TOLERANCE = BeyondTolerance(tolerated=shift(0.25), alarm=shift(0.55))
INFLATE = VarianceScale(1.8)

# Table, row, truth, correction, and the paper's confirmation rate, median time and mean final log wealth.
EXPERIMENTS = [
    (2, "mean shift, correct", SHIFT, shift(0.45), 1.000, 16, 34.65),
    (2, "mean shift, too small", SHIFT, shift(0.225), 1.000, 23, 26.01),
    (2, "mean shift, too large", SHIFT, shift(0.9), 0.818, 16, -0.15),
    (2, "mean shift, null", NULL, shift(0.45), 0.034, 15, -34.81),
    (2, "variance, correct", WIDE, INFLATE, 0.997, 26, 21.22),
    (2, "variance, too small", WIDE, VarianceScale(1.4), 0.999, 33, 17.78),
    (2, "variance, too large", WIDE, VarianceScale(2.4), 0.972, 25, 17.46),
    (2, "variance, null", NULL, INFLATE, 0.027, 20, -14.33),
    (3, "true shift 0", NULL, TOLERANCE, 0.000, 12, -41.02),
    (3, "true shift 0.15", Truth(0.15), TOLERANCE, 0.004, 17.5, -25.87),
    (3, "true shift 0.25", Truth(0.25), TOLERANCE, 0.039, 32, -15.42),
    (3, "true shift 0.35", Truth(0.35), TOLERANCE, 0.271, 52, -5.25),
    (3, "true shift 0.45", Truth(0.45), TOLERANCE, 0.830, 54, 5.23),
    (3, "true shift 0.55", Truth(0.55), TOLERANCE, 0.996, 33, 15.41),
    (3, "true shift 0.7", Truth(0.7), TOLERANCE, 1.000, 19, 30.96),
    (4, "true variance 1", NULL, INFLATE, 0.027, None, -14.33),
    (4, "true variance 1.25", Truth(variance=1.25), INFLATE, 0.376, None, -3.22),
    (4, "true variance 1.5", Truth(variance=1.5), INFLATE, 0.892, None, 7.89),
    (4, "true variance 1.8", WIDE, INFLATE, 0.997, None, 21.22),
    (4, "true variance 2.2", Truth(variance=2.2), INFLATE, 1.000, None, 39.00),
    (5, "mixture, power", SHIFT, MIXTURE, 1.000, 19, 33.14),
    (5, "mixture, null", NULL, MIXTURE, 0.031, 18, -10.23),
    (5, "plug-in, power", SHIFT, LearnedShift(along="g", prior=1, bound=1.5), 1.000, 25, 32.03),
    (5, "plug-in, null", NULL, LearnedShift(along="g", prior=1, bound=1.5), 0.025, 16.5, -2.38),
    (5, "adaptive inputs, power", Truth(0.45, adaptive=True), shift(0.45), 0.998, 14, 52.19),
    (5, "adaptive inputs, null", Truth(adaptive=True), shift(0.45), 0.031, 14, -17.99),
    (6, "variance test, true shift 0.45", SHIFT, INFLATE, 0.619, 55, 1.16),
    (6, "variance test, true shift 0.6", Truth(0.6), INFLATE, 0.972, 36, 13.16),
    (6, "variance test, t5", HEAVY, INFLATE, 0.191, 30, -14.24),
    (6, "mean test, true variance 1.8", WIDE, shift(0.45), 0.141, 13, -35.01),
    (6, "mean test, t5", HEAVY, shift(0.45), 0.037, 13.5, -34.80),
]


def inputs(x: np.ndarray) -> dict[str, np.ndarray]:
    return {"mu": np.sin(1.5 * x) + 0.3 * x, "g": 1 + 0.5 * np.tanh(x)}


def draw(x: np.ndarray, truth: Truth, rng: np.random.Generator, first: int = 1) -> pl.DataFrame:
    """Outcomes for inputs of shape (runs, steps)."""
    noise = rng.standard_t(5, x.shape) * np.sqrt(0.6) if truth.heavy_tails else rng.normal(size=x.shape)
    (run, step), known = np.indices(x.shape), inputs(x)
    y = known["mu"] + truth.shift * known["g"] + SD * np.sqrt(truth.variance) * noise
    return pl.DataFrame(
        {name: values.ravel() for name, values in {"run": run, "t": first + step, "y": y, **known}.items()}
    )


def choose_inputs(truth: Truth, correction, runs: int, rng: np.random.Generator) -> sb.ConfirmResult:
    """Try each of three inputs once, and then mostly the one that has yielded the most evidence per try."""
    monitor, arms = sb.ConfirmMonitor(**KEYS, source=SOURCE, correction=correction), np.array([-2.0, 0.0, 2.0])
    (tries, earned), log_e, run = np.zeros((2, runs, 3)), np.zeros(runs), np.arange(runs)
    for step in range(STEPS):
        if step < 3:
            arm = np.full(runs, step)
        else:
            arm = np.where(rng.random(runs) < 0.2, rng.integers(0, 3, runs), (earned / tries).argmax(1))
        monitor.update(draw(arms[arm, None], truth, rng, first=step + 1))
        before, log_e = log_e, monitor.result().series["log_e"].to_numpy()
        tries[run, arm] += 1
        earned[run, arm] += log_e - before
    return monitor.result()


def experiments(runs: int, rng: np.random.Generator) -> pl.DataFrame:
    """Our figures beside the paper's, and the gaps in rate and in log wealth in standard errors of the difference."""
    rows = []
    for table, name, truth, correction, *paper in EXPERIMENTS:
        if truth.adaptive:
            found = choose_inputs(truth, correction, runs, rng).series
        else:
            frame = draw(rng.normal(size=(runs, STEPS)), truth, rng)
            found = sb.confirm(frame, **KEYS, source=SOURCE, correction=correction).series
        ours = found["confirmed_at"].count() / runs, found["confirmed_at"].median(), found["log_e"].mean()
        pooled, spread = np.clip((ours[0] + paper[0]) / 2, 1e-3, 1 - 1e-3), np.sqrt(1 / runs + 1 / PAPER_RUNS)
        gaps = (ours[0] - paper[0]) / np.sqrt(pooled * (1 - pooled)), (ours[2] - paper[2]) / found["log_e"].std()
        rows.append((table, name, *ours, *paper, *(gap / spread for gap in gaps)))
    names = [
        "table",
        "row",
        "rate",
        "time",
        "log_e",
        "paper_rate",
        "paper_time",
        "paper_log_e",
        "rate_gap",
        "log_e_gap",
    ]
    return pl.DataFrame(rows, names, orient="row", infer_schema_length=None)


def label_shift_gap(rng: np.random.Generator) -> float:
    """Section 5.2: weighing y by exp(beta y) is a mean shift of beta sd²."""
    frame = draw(rng.normal(size=(1000, STEPS)), NULL, rng)
    both = LabelShift(0.55), MeanShift(0.55 * SD**2)
    first, second = (
        sb.confirm(frame, **KEYS, source=SOURCE, correction=one).paths(range(1000))["log_e"] for one in both
    )
    return (first - second).abs().max()


def analysis(runs: int, rng: np.random.Generator) -> list[tuple[str, float, float]]:
    """What the paper works out or checks besides its tables: a name, our figure and the paper's."""
    grid = pl.DataFrame(inputs(norm.ppf((np.arange(200_000) + 0.5) / 200_000)))
    plan = sb.planning.plan(grid, source=SOURCE, correction=shift(0.45))
    bounds, example = plan.bounds, sb.planning.Bounds(drift=0.1, variance=0.2, proxy=0.2, boundary=3)
    rows = [
        ("5.3 drift", plan.drift, 0.1738),
        ("5.3 variance", bounds.variance, 0.3576),
        ("5.3 proxy", bounds.proxy, 0.7369),
    ]
    for t, cantelli, sub_gaussian in (30, 0.686, 0.895), (50, 0.356, 0.644), (200, 0.066, 0.033):
        rows += [
            (f"5.3 Cantelli at {t}", bounds.cantelli(t), cantelli),
            (f"5.3 sub-Gaussian at {t}", bounds.sub_gaussian(t), sub_gaussian),
        ]
    for t, cantelli, sub_gaussian in (50, 0.714, 0.819), (200, 0.122, 0.027):
        rows += [
            (f"A.8 Cantelli at {t}", example.cantelli(t), cantelli),
            (f"A.8 sub-Gaussian at {t}", example.sub_gaussian(t), sub_gaussian),
        ]
    for (_, name, truth, correction, *_), drift in zip(
        EXPERIMENTS[-5:], (0.006, 0.066, -0.072, -0.174, -0.174), strict=True
    ):
        true = sb.corrections.Combined([shift(truth.shift), VarianceScale(truth.variance)])
        target = sb.planning.StudentT("mu", SD, 5) if truth.heavy_tails else true
        rows.append(
            (
                f"Table 6 drift, {name}",
                sb.planning.plan(grid, source=SOURCE, correction=correction, target=target).drift,
                drift,
            )
        )
    fooled = sb.planning.plan(grid, source=SOURCE, correction=shift(0.45), target=INFLATE)
    rows.append(("5.9 mean payoff, true variance 1.8", fooled.inputs["mean_payoff"].mean(), 1.1529))

    null = draw(rng.normal(size=(runs, 5000)), NULL, rng)
    wealth = sb.confirm(null, **KEYS, source=SOURCE, correction=shift(0.45)).crossings["log_e"].exp()
    return [
        *rows,
        ("5.10 null rate by step 5,000", len(wealth) / runs, 0.0366),
        ("5.10 the same, from `Plan.overshoot`", plan.overshoot(runs=runs).false_confirmation, 0.0361),
        ("5.10 mean wealth at crossing", wealth.mean(), 27.7),
        ("5.10 their product", wealth.sum() / runs, 1.014),
    ]


if __name__ == "__main__":
    runs, rng = int(sys.argv[1]) if sys.argv[1:] else PAPER_RUNS, np.random.default_rng(0)
    results = experiments(runs, rng)
    print("| Table | Row | Confirmed | Median time | Mean final `log_e` |\n|---|---|---|---|---|")
    for table, name, rate, time, log_e, paper_rate, paper_time, paper_log_e, *_ in results.iter_rows():
        times = ("none" if time is None else f"{time:g}") + ("" if paper_time is None else f" ({paper_time:g})")
        print(f"| {table} | {name} | {rate:.3f} ({paper_rate:.3f}) | {times} | {log_e:.2f} ({paper_log_e:.2f}) |")
    gaps = (results[name].abs().max() for name in ("rate_gap", "log_e_gap"))
    print("\nThe largest gaps are {:.1f} standard errors in a rate and {:.1f} in a mean.\n".format(*gaps))
    print("| Figure | Value |\n|---|---|")
    print(f"| 5.2 largest gap between the two paths | {label_shift_gap(rng):.0e} (below 2e-14) |")
    for name, ours, paper in analysis(runs, rng):
        print(f"| {name} | {ours:.4g} ({paper:g}) |")
