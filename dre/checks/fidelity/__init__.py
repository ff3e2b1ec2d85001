"""Can any model tell the tables apart, and where do they differ?"""
