"""From files and frames to observations: a source becomes a `Table`, and a table a set."""
