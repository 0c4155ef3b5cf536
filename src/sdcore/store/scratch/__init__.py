"""Reads a build that is far away through copies of its files on a local disk of bounded size."""
