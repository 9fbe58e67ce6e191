"""Closed-form posteriors of a logistic regression, on arrays."""
