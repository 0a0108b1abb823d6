"""Mixers of experts: each field of an event is one forecast."""
