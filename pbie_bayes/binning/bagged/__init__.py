"""The default for intervals: many partitions, calibrated on rows that they left out."""
