"""A backlog: tickets that run as goals side by side, and land one by one on a branch that always passes."""
