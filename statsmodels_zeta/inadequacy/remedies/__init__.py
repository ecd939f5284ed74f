"""Where a model misses, and what to change."""
