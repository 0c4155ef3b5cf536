"""Pictures: the `Image` column, and the decoding, checking and resizing of their files."""

from sdcore.features.image.feature import Image

__all__ = ["Image"]
