"""`python -m pbie_bayes` is `pbie`."""

from pbie_bayes.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
