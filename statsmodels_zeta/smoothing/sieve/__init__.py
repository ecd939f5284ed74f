"""Series regression on a basis that grows with the rows."""
