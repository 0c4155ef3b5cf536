"""Getting raw files: downloads, `--source`, and their checksums."""
