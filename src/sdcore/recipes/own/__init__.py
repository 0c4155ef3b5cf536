"""`sd prepare PATH`: one scan of a user's own folder or archive, and a reader for each `--read-as`."""
