"""One way to read a root's files, whether on a disk or in a bucket."""
