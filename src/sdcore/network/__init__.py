"""The proxy and certificate settings that downloads and S3 share."""
