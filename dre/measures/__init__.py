"""What a report says, computed from encoded rows and their held-out ratios."""
