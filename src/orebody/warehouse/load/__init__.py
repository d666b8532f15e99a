"""From extracted rows to tables: keys, rows that left, lookups, rules and dimensions."""
