"""`sd prepare`"""
