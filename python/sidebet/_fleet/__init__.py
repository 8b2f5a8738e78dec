"""What many series show together: a verdict for each fleet, and the bets that it advises."""

from .fleets import TOO_LARGE, Census, Docket, Fleets, Surveyor, dates_in, keys_in
from .ledger import Ledger
from .options import FleetOptions
from .traits import Traits

__all__ = [
    "TOO_LARGE",
    "Census",
    "Docket",
    "FleetOptions",
    "Fleets",
    "Ledger",
    "Surveyor",
    "Traits",
    "dates_in",
    "keys_in",
]
