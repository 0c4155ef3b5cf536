"""The client of each kind of object store: where it connects, and with which credentials."""
