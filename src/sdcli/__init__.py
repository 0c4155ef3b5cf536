"""The `sd` command."""
