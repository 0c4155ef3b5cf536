"""Multi-view scene datasets."""
