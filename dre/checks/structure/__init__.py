"""Do people's rows, and linked tables, hang together as the real ones do?"""
