"""Errors, names, words, progress, and the kernel decorator with its thread pool."""
