"""Which files the work may not weaken, and how they are put back for a run."""
