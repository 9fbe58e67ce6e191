"""`pbie report`: rebuild the report of a stored result."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    """The options of `pbie report`."""
    parser.add_argument("result", type=Path, metavar="RESULT", help="a result.nc, or its folder")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="folder for report.html (default: the result's)"
    )


def run(args: Namespace) -> int:
    """Load the result and write its report."""
    from pbie_bayes.report import write_report
    from pbie_bayes.results.files import refuse_replacing
    from pbie_bayes.results.store import load

    source = args.result / "result.nc" if args.result.is_dir() else args.result
    target = (args.out or source.parent) / "report.html"
    refuse_replacing(target, [source])
    write_report(load(source), target)
    print("Wrote", target)
    return 0
