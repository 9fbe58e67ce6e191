"""`pbie forecast`: fit the default forecaster, and score it on held-out rows."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from pbie_bayes.cli.options import add_forecast_columns, add_out, add_seed


def add_arguments(parser: ArgumentParser) -> None:
    """The options of `pbie forecast`."""
    add_forecast_columns(parser)
    parser.add_argument("--predict", type=Path, metavar="FILE", help="new rows to forecast")
    parser.add_argument(
        "--level", type=float, default=0.95, help="level of their intervals (default: 0.95)"
    )
    add_seed(parser)
    add_out(parser, "forecast")


def run(args: Namespace) -> int:
    """Fit, evaluate, print the verdicts and write the outputs."""
    from pbie_bayes.cli.tables import predict_file, read_training
    from pbie_bayes.inputs.values import as_level

    level = as_level(args.level)
    data = read_training(args)  # before the slow imports, so that bad input is refused at once

    import numpy as np

    from pbie_bayes.checks.evaluation import evaluate_forecaster
    from pbie_bayes.cli.outputs import write_outputs
    from pbie_bayes.forecast.default.classifier import PBIEClassifier
    from pbie_bayes.report.calibration import scheme, score_table, verdicts

    estimator = PBIEClassifier(time_column=data.time_column, expert_column=data.expert_column)
    model, result = evaluate_forecaster(
        estimator, data.X, data.y, random_state=args.seed, settings=data.settings
    )
    model.classes_ = np.array(data.labels)  # the saved model knows which label is the event
    predictions = predict_file(model, args.predict, args, level) if args.predict else None

    group = result.children["calibration"]
    print(f"\n{result.attrs['summary']}\n")
    if group.sizes["obs"]:
        scores = score_table(group).rename_axis(None)
        print(scheme(group), scores.to_string(float_format="{:.4f}".format, na_rep=""), sep="\n")
        print()
    for verdict in verdicts(group):
        print(f"{verdict.label:<14}{verdict.text}")
    write_outputs(args.out, result, model=model, predictions=predictions)
    return 0
