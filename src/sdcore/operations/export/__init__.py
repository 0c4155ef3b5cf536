"""`sd export`: a writer for each `--to`, and what they share."""
