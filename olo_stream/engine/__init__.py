"""Everything that decides a prediction: ordering, the join, learning and scoring. It has no clock and does no I/O."""
