"""One bin's responses, counted in consecutive cells. A last cell holds the response to come.

    mass ~ Dirichlet(a, …, a, 1),  counts ~ Multinomial(m, mass)
    mass | counts ~ Dirichlet(a + counts₁, …, a + countsₖ, 1)

As a → 0, the mean mass of cells that hold s of the m responses tends to s / (m + 1). With the last
cell it tends to (s + 1) / (m + 1). Those are the two edges of the Venn band.
"""

import numpy as np
import pymc as pm
from scipy import stats

grid = {"rows": [5, 50, 5000], "a": [0.5, 1e-9]}


def simulate(rng, rows=50, cells=5, a=0.5):
    counts = 1 + rng.multinomial(rows - cells, np.full(cells, 1 / cells))  # no cell is empty
    return {"counts": np.r_[counts, 0], "prior": np.r_[np.full(cells, a), 1]}


def model(data):
    with pm.Model() as model:
        mass = pm.Dirichlet("mass", data["prior"])
        pm.Multinomial("counts", data["counts"].sum(), mass, observed=data["counts"])
    return model


def closed_form(data):
    return {"mass": stats.dirichlet(data["prior"] + data["counts"])}
