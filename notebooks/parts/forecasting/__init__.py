"""The tabs of the forecasting app, one job to a file."""
