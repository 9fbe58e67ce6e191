"""One file per estimator: its PyMC models, and what it claims of them."""
