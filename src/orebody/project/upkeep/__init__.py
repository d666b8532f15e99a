"""What the commands on a warehouse do and say: builds, history, catalog, purges and copies."""
