"""`sd verify`"""
