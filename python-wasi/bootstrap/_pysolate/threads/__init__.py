"""Threads and thread pools, of which one runs at a time.

The main thread runs the others while it waits, and gets control back when they wait or end. That is one of the orders
that real threads could take, and it depends only on what a recording holds. A pool's call to a tool needs no thread, so
those calls really are concurrent.
"""
