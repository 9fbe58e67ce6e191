"""Learning outcomes as they arrive: drifting members, and weights that follow the record."""
