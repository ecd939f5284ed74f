"""The variables and terms of formulas."""
