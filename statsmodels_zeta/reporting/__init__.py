"""Documents assembled from results."""
