"""Published versions, their history, and the inbox where releases arrive."""
