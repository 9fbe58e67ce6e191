"""`pbie verify`: any closed form against any PyMC model."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from pbie_bayes.cli.options import add_out, add_seed

EXAMPLE = "normal_inverse_gamma"


def add_arguments(parser: ArgumentParser) -> None:
    """The options of `pbie verify`."""
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        metavar="FILE.py",
        help="a file with model(data), closed_form(data) and simulate(rng), which is run; or the "
        f"name of a shipped pair (default: {EXAMPLE})",
    )
    add("--claim", choices=["exact", "approximate"], help="in place of the file's")
    add("--tolerance", type=float, metavar="SD", help="for an approximation, in posterior sds")
    add("--seeds", type=int, default=3, metavar="N", help="data sets for each setting (default: 3)")
    add(
        "--simulations",
        type=int,
        default=100,
        metavar="N",
        help="runs of simulation-based calibration, or 0 (default: 100)",
    )
    add("--draws", type=int, default=1000, metavar="N", help="per chain, at first (default: 1000)")
    add("--jobs", type=int, default=1, metavar="N", help="local processes; -1 for one per core")
    add("--scheduler", metavar="ADDRESS", help="a Dask scheduler to run the grid on")
    add_seed(parser)
    add_out(parser, "verify")


def run(args: Namespace) -> int:
    """Verify the pair, print the verdict and write the outputs. The status is 1 if it disagrees."""
    print("Loading PyMC ...", file=sys.stderr, flush=True)

    from pbie_bayes.bayes.catalog import SHIPPED
    from pbie_bayes.cli.outputs import write_outputs
    from pbie_bayes.inputs.errors import InputError, quote
    from pbie_bayes.results.tree import settings_of, to_json
    from pbie_bayes.verification import load_pair, verify_over

    shipped = {path.stem: path for path in sorted((SHIPPED / "pairs").glob("*.py"))}
    if args.file is None:
        print(f"No file given: verifying the shipped pair {EXAMPLE}.")
    path = shipped.get(args.file or EXAMPLE) or Path(args.file)
    if not path.is_file():
        raise InputError(f"{quote(path)} is neither a file nor one of {', '.join(shipped)}")
    given = {"claim": args.claim, "tolerance": args.tolerance}
    pair = load_pair(path) | {name: value for name, value in given.items() if value is not None}
    if args.tolerance is not None and pair.get("claim", "exact") == "exact":
        raise InputError("an exact claim has no tolerance: add --claim approximate")
    result = verify_over(
        **pair,
        seeds=args.seeds,
        simulations=args.simulations,
        sample=True,
        draws=args.draws,
        max_draws=4 * args.draws,
        n_jobs=args.jobs,
        scheduler=args.scheduler,
        progress=True,
        random_state=args.seed,
    )
    result.attrs["settings"] = to_json({"source": path.name} | settings_of(result))
    print(f"\n{result.attrs['summary']}")
    write_outputs(args.out, result)
    return int(result.attrs["verdict"] == "disagrees")
