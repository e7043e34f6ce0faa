"""Checks the evidence that a model has named for each requirement. No I/O.

`naming.py` finds what the words name, `matching.py` gives each requirement a test of its own, and `judging.py` says
what that shows.
"""
