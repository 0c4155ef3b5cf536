"""`sd new`"""
