"""A result's key covers its learner's code and what that imports, and no more."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support import ROOT

THIRD_PARTY = """
import xbench
from xbench_plugins.kernels.voting import *

class Mine(xbench.Learner):
    pass
"""

# Appends a comment to each file in turn, and prints the learners whose keys changed.
EDITS = """
import json, sys
from pathlib import Path
from xbench.runner.code.bundle import Code
from xbench.runner.code.imports import installed_hashes
from xbench.specs.parse import build_learner

def keys():
    installed_hashes.cache_clear()
    specs = ["popularity", "fastxml", "rff:learner=fastxml", "rff:learner=popularity", "mine.py:Mine"]
    return {spec: Code.of(build_learner(spec)).identity for spec in specs}

for name in sys.argv[1:]:
    before = keys()
    with Path("xbench_plugins", name).open("a") as file:
        file.write("# edited\\n")
    print(json.dumps([spec for spec, key in keys().items() if key != before[spec]]))
"""


def test_an_edit_to_a_plugin_changes_the_keys_of_the_learners_that_import_it():
    shutil.copytree(ROOT / "plugins/xbench_plugins", "xbench_plugins")
    Path("mine.py").write_text(THIRD_PARTY)
    files = ["formats/libsvm.py", "learners/__init__.py", "learners/popularity.py", "learners/forests/splitting.py"]
    output = subprocess.check_output([sys.executable, "-c", EDITS, *files, "kernels/jit.py"])
    reader, table, popularity, forests, kernels = map(json.loads, output.splitlines())

    assert reader == table == []
    assert popularity == ["popularity", "rff:learner=popularity"]
    assert forests == ["fastxml", "rff:learner=fastxml"]
    assert {"fastxml", "mine.py:Mine"} <= set(kernels)
