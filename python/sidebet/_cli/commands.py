"""The commands that keep no state."""

from collections.abc import Sequence

from .. import simulate
from .._api.inspect import inspect as inspect_tables
from .._api.registry import JOBS, Registered
from .._base.files import replacing
from .._core import InputError
from .._jobs.audit.api import audit
from .._jobs.audit.proposal import NothingToRepair
from .._jobs.audit.result import AuditResult
from .._read.piece import Tabular
from . import flags
from .app import OUTPUT, Exit, Settings, command, panels_for, tables_in
from .output import Output, as_json


def _add_command(job: Registered) -> None:
    """Add the command that runs a job once."""
    result_type = job.monitor.RESULT

    def run(settings: Settings, output: Output) -> tuple[str, Exit]:
        tables = tables_in(settings)
        output.check(result_type.TABLES, tables)
        job.need_required(settings)
        result = job.run(*tables, **settings)
        text = output.write(result)
        if output.propose is not None and isinstance(result, AuditResult):
            proposal = _write_repair(result, tables, output.propose, output.cost)
            if output.format == "text":
                text += f"\n\n{proposal}"
        return text, Exit.ALARM if result.flagged_count or result.fleet_alarm_count else Exit.QUIET

    run.__name__ = job.monitor.JOB.NAME
    run.__doc__ = (job.run.__doc__ or "").partition("\n")[0]
    outputs = (*OUTPUT["Output"], flags.PROPOSE, flags.COST) if result_type is AuditResult else OUTPUT["Output"]
    command({**panels_for(job.keywords), "Output": outputs})(run)


def _write_repair(result: AuditResult, tables: Sequence[Tabular], path: str, cost: Sequence[float] | None) -> str:
    """Return what to say of it."""
    try:
        repair = result.propose(*tables, cost=cost)
    except NothingToRepair as reason:
        return f"{path} was not written, since {reason}."
    with replacing(path) as temporary:
        temporary.write_text(repair.to_json(), encoding="utf-8")
    return str(repair)


for registered in JOBS:
    _add_command(registered)


@command({**panels_for(JOBS[0].keywords), "Output": flags.PRINTING})
def inspect(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Show how an audit would read the files: columns, join rates, faults in the data and size of the state."""
    output.check(AuditResult.TABLES, tables := tables_in(settings))
    found = inspect_tables(*tables, **settings)
    found.problems[:] = map(flags.in_terms_of_flags, found.problems)
    code = Exit.BAD_INPUT if found.problems else Exit.QUIET
    if output.format == "text":
        return str(found), code
    if output.format == "csv":
        raise InputError("inspect prints text or json")
    names = "problems", "rows", "series", "times", "horizons", "state_bytes", "joins", "faults"
    return as_json({"mapping": found.mapping.by_role()} | {name: getattr(found, name) for name in names}), code


@command(OUTPUT, reads=False)
def demo(settings: Settings, output: Output) -> tuple[str, Exit]:
    """Audit a simulated forecaster that is right on average but cannot see promotions, Saturdays or prices."""
    output.check(AuditResult.TABLES, [])
    sales = simulate.retail(series=1000, days=730).rename(lambda name: name.removeprefix("blind_"))
    quantiles = {level: f"q{level}" for level in (0.1, 0.5, 0.9)}
    options: Settings = {"outcome": "sales", "series": "store", "time": "date", "horizon": 1, "quantiles": quantiles}
    text = output.write(audit(sales, **options, features=["promo", "saturday", "log_price"]))
    if output.format != "text":
        return text, Exit.QUIET
    lines = [
        "One simulated forecaster, 1,000 stores. Without features its forecasts look fine:\n",
        str(audit(sales, **options, features=[])),
        "\n" + "-" * 40 + "\nThe same forecasts, audited with features:\n",
        text,
        *([] if output.report is None else [f"\nThe report is in {output.report}"]),
    ]
    return "\n".join(lines), Exit.QUIET
