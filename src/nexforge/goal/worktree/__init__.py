"""A goal's own git worktree and branch. All of it blocks."""
