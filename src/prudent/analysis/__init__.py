"""Simulation, grading, parameter studies and checks."""
