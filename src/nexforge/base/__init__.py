"""What every layer builds on: text, files, errors, diffs, the clock, and the words for users and for models."""
