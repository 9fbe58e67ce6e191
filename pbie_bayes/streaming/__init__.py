"""What `partial_fit` needs in any estimator: the kept rows, late rows, refits and the alarm."""
