"""From columns to arrays: the blocks of features that models see, and the bins and counts that reports show."""
