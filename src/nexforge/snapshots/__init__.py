"""The project's files over time: snapshots, their differences, and putting files back."""
