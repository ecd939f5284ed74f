"""Locally Gaussian densities and dependence."""
