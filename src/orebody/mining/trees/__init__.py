"""Decision trees: one structure and one grower, with split and pruning rules kept apart."""
