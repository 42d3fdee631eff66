"""Certified evaluation and optimisation."""
