"""`sd purge`"""
