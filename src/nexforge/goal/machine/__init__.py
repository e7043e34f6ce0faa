"""The rules of the goal loop: facts, the state that they add up to, and the next step. No I/O and no clock."""
