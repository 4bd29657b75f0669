"""Runs the manuals' examples of `sluice.compile`, among the files of examples/pytorch."""

import doctest
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.fixture(autouse=True)
def _among_the_examples(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    shutil.copytree(ROOT / "examples/pytorch", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def blocks(page: str, kind: str) -> list[str]:
    return re.findall(
        rf"^```{kind}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )


def run_session(page: str) -> None:
    session = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page, None, 0
    )
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(session)
    assert outcome.attempted and not outcome.failed


@pytest.mark.parametrize("page", ["README.md", "docs/pytorch.md"])
def test_page(page: str) -> None:
    run_session(page)


def test_tutorial_from_the_module_to_c() -> None:
    pytest.importorskip("safetensors")
    run_session("docs/tutorial.md")
    Path("filter.c").write_text(blocks("docs/tutorial.md", "c")[0])
    *commands, printed = blocks("docs/tutorial.md", "console")[-1].splitlines()
    script = " && ".join(command.removeprefix("$ ") for command in commands)
    assert subprocess.check_output(script, shell=True, text=True).strip() == printed
