"""Speaking an answer aloud."""
