"""Fits with absorbed effects, and the libraries that make them."""
