"""The typed report, its pages and the store."""
