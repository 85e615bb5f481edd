"""Threads and thread pools, in a guest that has one stack.

A thread runs to its end on top of whoever waits for it, which is one of the orders that real threads could take.
A pool's call to a tool needs no stack, so those really are concurrent.
"""
