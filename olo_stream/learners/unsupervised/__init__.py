"""Learners with no labels. The loss is the squared distance from the event to what they have learned."""
