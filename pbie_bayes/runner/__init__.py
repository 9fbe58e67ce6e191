"""Run the independent cells of a study here, on local cores or on a Dask cluster."""

from pbie_bayes.runner.cells import Progress, run_cells

__all__ = ["Progress", "run_cells"]
