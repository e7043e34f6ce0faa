"""Breaks, which are small edits that make changed code wrong, and the text of a file that has them. No I/O."""
