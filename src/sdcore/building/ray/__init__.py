"""The executor that builds parts on a Ray cluster."""
