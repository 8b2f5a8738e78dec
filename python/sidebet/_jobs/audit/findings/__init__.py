"""From an audit's reports to one finding for each fault."""
