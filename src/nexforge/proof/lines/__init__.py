"""A verdict for each changed line.

`survey.py` learns which tests reach which line. `trials.py` tries one break, with the quickest runner that can be
trusted. `judge.py` turns trials into a line's verdict, and `schedule.py` decides what is tried when. `side.py` is the
way in.
"""
