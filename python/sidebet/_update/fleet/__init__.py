"""What many series show together: the evidence against each fleet, and the bets that it advises."""
