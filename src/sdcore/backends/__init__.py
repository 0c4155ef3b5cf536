"""One backend for each layout."""
