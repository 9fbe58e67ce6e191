"""One file for each estimator: its PyMC models, and what it claims of them."""
