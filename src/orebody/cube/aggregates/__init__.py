"""Stored sums that answer a question without its facts: choosing, keeping and using them."""
