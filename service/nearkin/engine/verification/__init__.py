"""The second look at two texts that score as duplicates: do their differences contradict each other?"""
