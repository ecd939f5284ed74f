"""The estimators of the index, and their sampling distributions."""
