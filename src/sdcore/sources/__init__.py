"""Raw data: downloads, archives, and a reader for each raw format."""
