"""The recipe behind `sd prepare PATH`, for a user's own folder or archive."""
