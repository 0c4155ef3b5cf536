"""One writer for each layout."""
