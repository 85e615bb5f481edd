"""The scout: runs a rewritten copy of the program ahead of the real one, to find the calls that it will make.

It runs in a guest of its own that is thrown away. A mistake here can waste a call, and can do nothing else.
"""
