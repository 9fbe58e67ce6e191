"""Finished cells on disk: one NumPy archive each, named by all that its value depends on."""

import json
import zipfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pbie_bayes.results.files import PathLike, atomic_write
from pbie_bayes.results.packing import pack, unpack
from pbie_bayes.runner.fingerprint import code_version, fingerprint


class CellStore:
    """The files of one run's cells, by the cells' positions."""

    def __init__(
        self, folder: PathLike, function: Callable[..., object], cells: Sequence[Mapping[str, Any]]
    ) -> None:
        Path(folder).mkdir(parents=True, exist_ok=True)
        code = code_version(), fingerprint(function)
        keys = (fingerprint([code, sorted(cell.items())]) for cell in cells)
        self.paths = [Path(folder) / f"{key[:32]}.npz" for key in keys]

    def finished(self) -> dict[int, Any]:
        """The values that are there. A damaged file counts as absent, so its cell runs again."""
        values = {}
        for position, path in enumerate(self.paths):
            try:
                with path.open("rb") as stream, np.load(stream, allow_pickle=False) as archive:
                    pools = dict(archive)
                values[position] = unpack(json.loads(pools.pop("tree").item()), pools)
            except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
                continue
        return values

    def keep(self, position: int, value: object) -> None:
        """Store a value. A kill meanwhile leaves no part of a file."""
        tree, pools = pack(value, "the value of a cell")
        with atomic_write(self.paths[position]) as scratch:
            np.savez(scratch, allow_pickle=False, tree=json.dumps(tree).encode(), **pools)
