"""Steps on audio and series."""
