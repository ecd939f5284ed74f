"""Estimators that statsmodels lacks."""
