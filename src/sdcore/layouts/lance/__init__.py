"""The layout `lance-rows`: a Lance dataset."""
