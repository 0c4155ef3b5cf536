"""Audio and time-series datasets."""
