"""Additive regression."""
