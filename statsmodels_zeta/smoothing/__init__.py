"""Smoothers and their bandwidths. Arrays in, arrays out."""
