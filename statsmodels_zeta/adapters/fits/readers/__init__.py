"""One file for each library or family of models.

A file here is found by itself. It registers ``reader(results, data)`` with ``drafts.reads``.
"""
