"""Index and multiplier draws, and their parallel execution."""
