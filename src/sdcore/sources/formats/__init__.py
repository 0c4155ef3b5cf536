"""A reader for each format of raw arrays, series and index files."""
