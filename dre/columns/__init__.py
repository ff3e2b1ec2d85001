"""What a column holds: its cells, numbers, dates and kind, and what the user declared about it."""
