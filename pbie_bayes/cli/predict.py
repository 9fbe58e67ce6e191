"""`pbie predict`: apply a saved forecaster or interval model to new rows."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pbie_bayes.cli.options import add_file_options, add_out


def add_arguments(parser: ArgumentParser) -> None:
    """The options of `pbie predict`."""
    parser.add_argument("model", type=Path, metavar="MODEL", help="a model.nc, or its folder")
    parser.add_argument("file", type=Path, metavar="FILE", help="a table with the model's columns")
    parser.add_argument(
        "--level",
        type=float,
        help="level of the intervals (default: 0.95 for a probability; as fitted for a response)",
    )
    add_out(parser, "predict")
    add_file_options(parser)


def run(args: Namespace) -> int:
    """Load the model, predict, and write the outputs."""
    from pbie_bayes.checks.prediction import prediction_result
    from pbie_bayes.cli.outputs import write_outputs
    from pbie_bayes.cli.tables import predict_file
    from pbie_bayes.results.store import load, stored_kind

    model = load(args.model / "model.nc" if args.model.is_dir() else args.model)
    predictions = predict_file(model, args.file, args, args.level)
    result = prediction_result(model, predictions, args.file.name)
    print(result.attrs["summary"])

    # Predicting into the folder of a fit must not cost that fit its result and report.
    earlier = args.out / "result.nc"
    keep = earlier.exists() and stored_kind(earlier) != "prediction"
    if keep:
        print(f"Kept the result.nc and report.html that another command wrote in {args.out}.")
    write_outputs(args.out, None if keep else result, predictions=predictions)
    return 0
