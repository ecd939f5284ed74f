"""The only code that reads other libraries' fits and formulas."""
