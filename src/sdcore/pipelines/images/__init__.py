"""Steps on images and clips."""
