"""Running regret: the history of scored rounds, the comparators fitted to it, and what an operator is told."""
