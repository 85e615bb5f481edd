"""Threads and thread pools, of which one runs at a time.

The main thread runs the others while it waits, and gets control back when they wait or end. That is one of the orders
that real threads could take, and it depends only on what a recording holds. A tool call is such a wait, so the calls of
several threads really are concurrent.
"""
