"""Autoregressions on a line or a grid."""
