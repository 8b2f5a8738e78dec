"""What the series of an audit show together: a verdict for each fleet, and the bets that it advises."""

from .fleets import Census, Docket, Fleets, Surveyor, dates_in, keys_in
from .ledger import Ledger
from .traits import Traits

__all__ = ["Census", "Docket", "Fleets", "Ledger", "Surveyor", "Traits", "dates_in", "keys_in"]
