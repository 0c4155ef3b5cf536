"""What `sd export` writes, and `--read-as export`, which reads it back."""
