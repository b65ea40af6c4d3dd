"""`lalia study`: a grid of runs, to tables and curves."""
