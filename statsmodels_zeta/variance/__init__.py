"""How rows depend on each other, and the long-run variances that follow."""
