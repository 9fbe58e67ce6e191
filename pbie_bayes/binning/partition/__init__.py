"""The paper's method: one LOO-CRPS optimal partition, and conformal sets within its bins."""
