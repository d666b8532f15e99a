"""What every predictive model shares: choosing columns, validation and scores."""
