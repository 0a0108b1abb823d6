"""Bandit policies."""
