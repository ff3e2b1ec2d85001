"""Reading, typing, aligning and encoding: the only code that sees raw cells."""
