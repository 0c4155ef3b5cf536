"""Crashes, damage and races. A seeded sample runs by default, and all of it with SD_SOAK=1."""
