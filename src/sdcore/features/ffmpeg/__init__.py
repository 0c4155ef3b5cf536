"""What sound and video share: opening a container with PyAV, and proving it whole."""
