"""What the table `skipped` calls the rows that a monitor has not used."""

REPEATED = "repeated"
SEEN = "already seen"
REPLACED = "replaced by a later version"
LATE = "late"
RESTATED = "restated after it was used"
TOO_OLD = "already seen or late"
EXPIRED = "expired without an outcome"
NO_FORECAST = "outcome with no forecast"
RETIRED = "of a retired series"
RESTARTED = "dropped by a restart"
NEW_HORIZON = "at a horizon that is new since the test began"

# These are counted anew for each result, since the rows are still in the window.
PENDING = "pending"
EARLY = "outcome waiting for its forecast"
FAR = "dated far beyond all others, set aside"
