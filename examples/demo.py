"""Audit a forecaster that is right on average but cannot see promotions, Saturdays or prices."""

import sidebet as sb

sales = sb.simulate.retail(series=1000, days=730)
options = {
    "outcome": "sales",
    "quantiles": {level: f"blind_q{level}" for level in (0.1, 0.5, 0.9)},
    "series": "store",
    "time": "date",
    "horizon": 1,
}
print("One simulated forecaster, 1,000 stores. Without features its forecasts look fine:\n")
print(sb.audit(sales, **options, features=[]))
print("\n" + "-" * 40 + "\nThe same forecasts, audited with features:\n")
print(sb.audit(sales, **options, features=["promo", "saturday", "log_price"]))
