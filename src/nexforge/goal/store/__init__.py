"""What is stored of a goal: its journal, its lock, the backup of its folder, and the archives."""
