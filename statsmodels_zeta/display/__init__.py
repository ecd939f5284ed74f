"""Tables, escaping and plots, from arrays and frames."""
