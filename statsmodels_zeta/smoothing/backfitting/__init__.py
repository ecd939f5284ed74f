"""Smooth backfitting of additive models."""
