"""The typed report, and its page and text."""
