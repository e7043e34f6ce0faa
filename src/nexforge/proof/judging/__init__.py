"""Whether a run of a check counts as a pass, test by test and against the run before the work."""
