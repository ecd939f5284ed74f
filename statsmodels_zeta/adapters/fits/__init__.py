"""Readers that turn each kind of fit into a ``MeanFit``."""
