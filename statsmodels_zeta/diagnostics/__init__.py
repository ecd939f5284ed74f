"""Specification tests and model-robust inference for coefficients."""
