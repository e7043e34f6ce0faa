"""The proof of the change itself: witnesses, breaks and changed tests. `findings.py` is the way in."""
