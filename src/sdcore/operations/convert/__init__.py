"""`sd convert`"""
