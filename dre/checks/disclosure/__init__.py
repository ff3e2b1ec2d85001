"""Does the release expose real people?"""
