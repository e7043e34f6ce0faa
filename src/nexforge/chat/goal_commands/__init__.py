"""Steering goals, written once for the app, an editor and the command line.

`table.py` is the table of what a user can type, `session.py` does it, and `view.py` is what each face fills in.
"""
