"""The default forecaster."""
