"""The read side: what a training job imports."""
