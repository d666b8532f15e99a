"""Dashboards: their files, their tiles, and the pages that show them."""
