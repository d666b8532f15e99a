"""Cleaning recipes. A step learns its values once, and from then on is one SQL query."""
