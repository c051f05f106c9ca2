"""Experiments that are built from several evaluations."""
