"""Write a study's tables for a spreadsheet, a web page and a paper."""

import xarray as xr

from pbie_bayes.results.files import PathLike, atomic_outputs, write_csv
from pbie_bayes.studies.formats import latex, markdown
from pbie_bayes.studies.tables import study_tables


def write_tables(result: xr.DataTree, folder: PathLike) -> None:
    """Each table as .csv, .md and .tex, and `scores.csv` with every seed's scores.

    A CSV holds unrounded numbers, with each sd and each end of an interval in a column of its own.
    """
    comparison = result["comparison"].to_dataset()
    scores = comparison[["test", "fresh"]].to_dataframe(["regime", "seed", "model", "metric"])
    with atomic_outputs(folder) as scratch:
        write_csv(scores.dropna(how="all").reset_index(), scratch / "scores.csv")
        for name, table in study_tables(result).items():
            write_csv(table.numbers, scratch / f"{name}.csv")
            (scratch / f"{name}.md").write_text(markdown(table.frame), encoding="utf-8")
            (scratch / f"{name}.tex").write_text(latex(table.frame), encoding="utf-8")
