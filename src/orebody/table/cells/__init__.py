"""Turning cells of text into numbers, dates and categories, for every format alike."""
