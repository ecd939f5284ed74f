"""How rows depend on each other: variances, folds and draws for each kind."""
