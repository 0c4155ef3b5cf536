"""`sd inspect`"""
