"""The build engine: cuts rows into parts, runs the parts on an executor, and commits them."""
