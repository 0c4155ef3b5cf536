"""Read-time steps, chained by configuration."""
