"""Does the release hold records that the real table shows to be impossible?"""
