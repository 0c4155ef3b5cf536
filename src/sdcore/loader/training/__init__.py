"""What needs torch: `ds.loader`, and what makes Lightning and Accelerate take it as it is."""
