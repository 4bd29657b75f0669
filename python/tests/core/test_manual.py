"""Runs the examples of docs/python.md, in order."""

import doctest
import re
import subprocess
from pathlib import Path

MANUAL = Path(__file__).parents[3] / "docs/python.md"


def blocks(kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)


def test_the_manual(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for model in blocks("slc"):
        Path(model.splitlines()[0].removeprefix("# ")).write_text(model)
    session = doctest.DocTestParser().get_doctest("\n".join(blocks("pycon")), {}, "manual", None, 0)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session)
    assert outcome.attempted and not outcome.failed
    for transcript in blocks("console"):
        command, _, printed = transcript.removeprefix("$ ").partition("\n")
        assert subprocess.check_output(command, shell=True, text=True) == printed
