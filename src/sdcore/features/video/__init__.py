"""Video: the `Video` column, the checking of its files, and their decoding in a job."""

from sdcore.features.video.feature import Video
from sdcore.features.video.values import EncodedFrames, VideoArray, VideoFile

__all__ = ["EncodedFrames", "Video", "VideoArray", "VideoFile"]
