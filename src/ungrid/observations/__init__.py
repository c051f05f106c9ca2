"""Observations as they were made: the set, its clock, and the grid for models that need one."""
