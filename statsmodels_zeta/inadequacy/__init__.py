"""The inadequacy index, its test, and model comparison."""
