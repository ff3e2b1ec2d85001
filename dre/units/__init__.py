"""Whole units: all the rows of a person, in one table or in several, and the models that judge them together."""
