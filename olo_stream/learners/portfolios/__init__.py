"""Portfolios, whose loss is minus the log of a round's return."""
