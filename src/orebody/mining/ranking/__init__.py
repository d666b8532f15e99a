"""Which columns say the most about a target, each taken alone."""
