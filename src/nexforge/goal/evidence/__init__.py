"""What the proof finds out for a goal: in each round, at the end, before the work is delivered, and later again."""
