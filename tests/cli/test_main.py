import re
import subprocess
import sys
from pathlib import Path

import pytest

from pbie_bayes.cli import COMMANDS, main


def modules_after(*commands):
    """The top-level modules that a new process has loaded after these commands."""
    script = (
        "import contextlib, sys; from pbie_bayes.cli import main\n"
        f"for command in {commands!r}:\n"
        "    with contextlib.suppress(SystemExit): assert main(command) == 0\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.splitlines()[-1].split())


def test_help_loads_no_scientific_library():
    loaded = modules_after(["--help"], ["--version"], *([name, "--help"] for name in COMMANDS))
    assert "argparse" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "xarray", "matplotlib", "jinja2"}


def test_forecast_never_loads_pymc_and_predict_draws_nothing(tmp_path):
    rows = tmp_path / "rows.csv"
    rows.write_text("x,y\n" + "".join(f"{i % 7},{i % 2}\n" for i in range(40)))
    out = ["--out", str(tmp_path)]
    loaded = modules_after(["forecast", str(rows), "--outcome", "y", *out])
    assert "sklearn" in loaded
    assert not loaded & {"pymc", "pytensor", "nutpie", "arviz"}
    loaded = modules_after(["predict", str(tmp_path), str(rows), *out])
    assert not loaded & {"pymc", "numba", "matplotlib"}


@pytest.mark.parametrize("argv", [["forcast"], ["predict"], ["forecast", "--seed", "-1"]])
def test_a_wrong_command_line_gets_one_line(capsys, argv):
    assert main(argv) == 2
    assert capsys.readouterr().err.count("\n") == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_the_reference_covers_every_option(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    options = set(re.findall(r"--[a-z-]+", capsys.readouterr().out.partition("\n\n")[0]))
    reference = (Path(__file__).parents[2] / "docs/commands.md").read_text(encoding="utf-8")
    assert options
    assert options <= set(re.findall(r"`(--[a-z-]+)", reference))
