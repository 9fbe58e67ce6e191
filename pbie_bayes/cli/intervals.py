"""`pbie intervals`: fit conformal prediction intervals, and score them on held-out rows."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pbie_bayes.cli.options import add_file_options, add_out, add_seed
from pbie_bayes.inputs.errors import InputError, listing, quote

if TYPE_CHECKING:
    import pandas as pd


def add_arguments(parser: ArgumentParser) -> None:
    """The options of `pbie intervals`."""
    parser.add_argument(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="a CSV, TSV, Excel or Parquet table (default: the Old Faithful example)",
    )
    add = parser.add_argument
    add("--x", action="append", metavar="COL", help="a feature; repeat it for several")
    add("--y", metavar="COL", help="the numeric response")
    add("--level", type=float, default=0.9, help="the share of rows to cover (default: 0.9)")
    add(
        "--method",
        choices=["bagged", "split", "transductive"],
        default="bagged",
        help="many partitions, or one with a split or with every row used twice (default: bagged)",
    )
    add("--y-min", type=float, metavar="N", help="a value that y cannot fall below, such as 0")
    add("--y-max", type=float, metavar="N", help="a value that y cannot rise above")
    add("--predict", type=Path, metavar="FILE", help="new rows to give intervals for")
    add_seed(parser)
    add_out(parser, "intervals")
    add_file_options(parser)


def run(args: Namespace) -> int:
    """Fit, evaluate, print the verdicts and write the outputs."""
    from pbie_bayes.cli.tables import predict_file
    from pbie_bayes.inputs.values import as_level

    level = as_level(args.level)
    X, y, settings = _read(args)  # before the slow imports, so that bad input is refused at once

    from pbie_bayes.binning import BaggedBinningRegressor, BinningRegressor
    from pbie_bayes.checks.intervals import evaluate_intervals
    from pbie_bayes.cli.outputs import write_outputs
    from pbie_bayes.report.intervals import number_format, score_table, verdicts

    options: dict[str, Any] = {"y_bounds": (args.y_min, args.y_max), "random_state": args.seed}
    estimator = (
        BaggedBinningRegressor(**options)
        if args.method == "bagged"
        else BinningRegressor(calibration=args.method, **options)
    )
    model, result = evaluate_intervals(
        estimator, X, y, confidence_level=level, random_state=args.seed, settings=settings
    )
    predictions = predict_file(model, args.predict, args, level) if args.predict else None

    print(f"\n{y.name} from {', '.join(X.columns)}: {len(y):,} rows, {args.method}.\n")
    scores = score_table(result).rename_axis(None)
    percent, amount = {"Coverage": "{:.1%}".format}, f"{{:{number_format(result)}}}".format
    print(scores.to_string(formatters=percent, float_format=amount), end="\n\n")
    for verdict in verdicts(result):
        print(f"{verdict.label:<14}{verdict.text}")
    write_outputs(args.out, result, model=model, predictions=predictions)
    return 0


def _read(args: Namespace) -> tuple["pd.DataFrame", "pd.Series", dict[str, Any]]:
    """The features and the response of the usable rows, and the settings that describe them."""
    from pbie_bayes.cli.tables import print_notes, read
    from pbie_bayes.inputs.columns import find_column
    from pbie_bayes.inputs.training import complete_rows

    path, x, y = args.file, args.x, args.y
    if path is None:
        from pbie_bayes.datasets.examples import example_path

        print("No file given: using the Old Faithful example, eruptions of a geyser.")
        path = example_path("faithful")
        if x is None and y is None:
            x, y = ["waiting"], "eruptions"
    table = read(args, path)
    if x is None or y is None:
        raise InputError(f"Name the columns with --x and --y, among {listing(table.columns, 10)}.")
    *x, y = (table.columns[find_column(table.columns, name)] for name in (*x, y))
    x = list(dict.fromkeys(x))
    if y in x:
        raise InputError(f"Column {quote(y)} cannot be both --x and --y.")
    # One feature is itself the axis, and can have no gaps. The gaps of several are filled.
    rows, dropped = complete_rows(table, [y, *x] if len(x) == 1 else [y])
    notes = [*table.attrs.get("notes", []), *dropped]
    print_notes(notes)
    return rows[x], rows[y], {"source": Path(path).name, "x": x, "y": y, "notes": notes}
