"""`sd push` and `sd pull`"""
