"""The commands that keep no state."""

from typing import Any

from .. import _audit, _compare, _confirm, _inspect, simulate
from .._core import InputError
from .._output import replacing
from .._results import Result
from . import flags
from .app import AUDIT, COMPARE, CONFIRM, OUTPUT, Exit, Settings, command, tables_in
from .output import Output, as_json


def _told(result: Result[Any, Any], output: Output) -> tuple[str, Exit]:
    text = output.write(result)
    is_alarm = any(part.flagged.any() for part in result._parts)
    return text, Exit.ALARM if is_alarm else Exit.QUIET


@command(AUDIT | {"Output": (*OUTPUT["Output"], flags.PROPOSE)})
def audit(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Bet against quantile forecasts and report where they are wrong."""
    output.check(_audit.AuditResult.TABLES, tables := tables_in(settings))
    text, code = _told(result := _audit.audit(*tables, **settings), output)
    if output.propose is None:
        return text, code
    if result.findings.is_empty():
        proposal = f"There is nothing to repair, so {output.propose} was not written."
    else:
        proposal = str(repair := result.propose(*tables))
        with replacing(output.propose) as path:
            path.write_text(repair.to_json(), encoding="utf-8")
    return text + f"\n\n{proposal}" * (output.format == "text"), code


@command(COMPARE | OUTPUT)
def compare(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Test whether a challenger has a lower pinball loss than the champion, or a higher."""
    output.check(_compare.CompareResult.TABLES, tables := tables_in(settings))
    if "challenger" not in settings:
        raise InputError("say what to compare, such as --champion old --challenger new --quantile 0.9, or --repair")
    return _told(_compare.compare(*tables, **settings), output)


@command(CONFIRM | OUTPUT)
def confirm(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Confirm or refute a correction that was chosen in advance."""
    output.check(_confirm.ConfirmResult.TABLES, [*(tables := tables_in(settings)), settings.get("reference")])
    if "correction" not in settings:
        raise InputError("say what to test, such as --correction 'MeanShift(0.5)' --source 'Normal(mean=0, sd=1)'")
    return _told(_confirm.confirm(*tables, **settings), output)


@command(AUDIT | {"Output": flags.PRINTING})
def inspect(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Show how an audit would read the files: columns, join rates, faults in the data and size of the state."""
    output.check(_audit.AuditResult.TABLES, tables := tables_in(settings))
    found = _inspect.inspect(*tables, **settings)
    found.problems[:] = map(flags.in_terms_of_flags, found.problems)
    code = Exit.BAD_INPUT if found.problems else Exit.QUIET
    if output.format == "text":
        return str(found), code
    if output.format == "csv":
        raise InputError("inspect prints text or json")
    names = "problems", "rows", "series", "times", "horizons", "state_bytes", "joins", "faults"
    return as_json({"mapping": dict(found.mapping.roles())} | {name: getattr(found, name) for name in names}), code


@command(OUTPUT, reads=False)
def demo(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Audit a simulated forecaster that is right on average but cannot see promotions, Saturdays or prices."""
    output.check(_audit.AuditResult.TABLES, [])
    sales = simulate.retail(series=1000, days=730).rename(lambda name: name.removeprefix("blind_"))
    quantiles = {level: f"q{level}" for level in (0.1, 0.5, 0.9)}
    options: Settings = {"outcome": "sales", "series": "store", "time": "date", "horizon": 1, "quantiles": quantiles}
    text = output.write(_audit.audit(sales, **options, features=["promo", "saturday", "log_price"]))
    if output.format != "text":
        return text, Exit.QUIET
    lines = [
        "One simulated forecaster, 1,000 stores. Without features its forecasts look fine:\n",
        str(_audit.audit(sales, **options, features=[])),
        "\n" + "-" * 40 + "\nThe same forecasts, audited with features:\n",
        text,
        *([] if output.report is None else [f"\nThe report is in {output.report}"]),
    ]
    return "\n".join(lines), Exit.QUIET
