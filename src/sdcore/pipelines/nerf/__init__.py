"""Steps that make the rays and points of a NeRF batch."""
