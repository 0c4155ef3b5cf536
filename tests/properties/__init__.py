"""Properties that hold for any input. The examples are the same on every run; SD_SOAK=1 tries many more."""
