"""What a goal tells of itself: events, pages and the receipt. The loop never reads these back."""
