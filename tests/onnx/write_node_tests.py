"""Writes the node tests of the installed onnx package, which ships them only as code.

usage: write_node_tests.py FOLDER
Then `onnx_node_tests FOLDER models` runs them.
"""

import sys
import warnings
from pathlib import Path
from typing import Any

from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases


def write_tensors(folder: Path, kind: str, values: list[Any]) -> None:
    """Leaves out sequences and optionals, since a model that has them is refused."""
    for number, value in enumerate(values):
        if value is None or isinstance(value, list | dict):
            continue
        tensor = value if isinstance(value, TensorProto) else numpy_helper.from_array(value)
        (folder / f"{kind}_{number}.pb").write_bytes(tensor.SerializeToString())


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    warnings.simplefilter("ignore")
    for case in collect_testcases():
        folder = Path(sys.argv[1], case.name, "test_data_set_0")
        folder.mkdir(parents=True, exist_ok=True)
        (folder.parent / "model.onnx").write_bytes(case.model.SerializeToString())
        for kind, values in zip(["input", "output"], case.data_sets[0], strict=True):
            write_tensors(folder, kind, values)


if __name__ == "__main__":
    main()
