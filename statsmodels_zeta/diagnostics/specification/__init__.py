"""Tests of whether a conditional mean is exactly right."""
