"""The Extreme Classification Repository's numeric layouts."""

from pathlib import Path

import xbench
from xbench_plugins.formats.companions import assemble, read_integers
from xbench_plugins.formats.folders import find
from xbench_plugins.formats.numeric.lines import read_with_header


class Repository(xbench.Format):
    """The Extreme Classification Repository's numeric text: combined, with split files, or separate."""

    def detect(self, path: Path) -> bool:
        return path.is_dir()

    def read(self, path: Path, options: xbench.ReadOptions) -> xbench.Dataset:
        if data := find(path, r".*_data\.txt"):
            rows = _combined(data)
            sides = [rows.take(read_integers(find(path, rf".*{side}split\.txt"))[:, 0] - 1) for side in ("tr", "tst")]
        elif find(path, r"trn_x_y\.txt"):
            files = [find(path, rf"{side}_x_y\.txt") for side in ("trn", "tst")]
            sides = [xbench.Rows(None, read_with_header(file, "labels").features) for file in files]
        else:
            sides = [_combined(find(path, rf"{side}\.txt")) for side in ("train", "test")]
        return assemble(path, options, *sides)


def _combined(file: Path) -> xbench.Rows:
    lines = read_with_header(file, "features", "labels")
    return xbench.Rows(lines.features, lines.labels)
