"""Inference for coefficients that does not trust the model."""
