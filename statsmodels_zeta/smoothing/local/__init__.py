"""Local polynomial smoothing, and the choice of its bandwidth."""
