"""Do the analyses and subgroups that the user named come out the same?"""
