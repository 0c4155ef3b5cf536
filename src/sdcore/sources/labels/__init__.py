"""Pairs media files with the labels that their folders, their names or an index give."""
