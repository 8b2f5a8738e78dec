"""What an update found, as plain data, and the tables and sentences that all jobs share."""
