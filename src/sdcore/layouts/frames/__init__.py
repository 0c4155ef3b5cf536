"""The layout `lance-video-frames`: a picture for each frame of each video, read as windows."""
