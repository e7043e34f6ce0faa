"""A goal's number: reading it, comparing two states by it, and keeping the files at the best one."""
