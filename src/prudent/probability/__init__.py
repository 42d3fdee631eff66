"""Exact finite distributions."""
