"""The layout `arrow-shards`: uncompressed Arrow IPC files."""
