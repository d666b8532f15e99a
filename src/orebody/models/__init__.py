"""What every predictive model shares: its problem, validation, scores, file and use."""
