"""Records, argument checks and compilation helpers that every layer shares."""
