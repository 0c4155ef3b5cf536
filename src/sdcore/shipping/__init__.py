"""Copying caches between roots and S3 buckets."""
