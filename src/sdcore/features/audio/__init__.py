"""Sound and other series: the `Audio` and `Series` columns, and the reading of sound files."""

from sdcore.features.audio.feature import Audio, Series

__all__ = ["Audio", "Series"]
