"""Saved results: the file format, and the migration of older ones."""
