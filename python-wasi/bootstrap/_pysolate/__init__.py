"""The guest's bootstrap. It runs once at build time, and each run starts from a snapshot of the result.

A program can tamper with all of this, so nothing here is a security boundary: the Host checks whatever it is sent.
"""
