"""Profiling, and the preparation that a model learns from its training rows."""
