"""Linear learners that keep a matrix over their features."""
