"""The syntax files in editors/ know the language's words, and only those."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import sluice

ROOT = Path(__file__).parents[3]
VIM = ROOT / "editors/vim"
GRAMMAR = json.loads((ROOT / "editors/textmate/sluice.tmLanguage.json").read_text())["repository"]
RESERVED = set(re.findall(r'X\(\w+, "([a-z]+)"', (ROOT / "frontend/slc/lexer.h").read_text()))
CONTEXTUAL = set(
    re.findall(
        r'(?:accept_word|accept_clause|declaration)\(parser, "([a-z]+)"\)',
        "".join(path.read_text() for path in (ROOT / "frontend/slc").glob("parse*.c")),
    )
)

# The words that are keywords here are in capitals, and the dimension is `t`.
SAMPLE = """
USE std.nn AS layers
CONST dim = 4  # if "this" is in a comment
DIM t
MODULE block() { FN forward(over) = over IF TRUE AND NOT FALSE ELSE NONE }
ENTRY forward(x: f32[t, dim]) -> (y) {
  reverse, final = 1.5e-3, "for \\"each\\" {dim IF TRUE ELSE 0} in"
  y, _ = RECUR step IN x ALONG 0 OVER t REVERSE FROM h = reverse WITH FINAL { NEXT h + step }
}
"""
SAMPLE_KEYWORDS = [word.lower() for word in re.findall("[A-Z]+", SAMPLE)]


def test_the_sample_is_a_model_with_every_contextual_word():
    assert list(sluice.loads(SAMPLE.lower()).entries) == ["forward"]
    assert set(SAMPLE_KEYWORDS) - RESERVED == CONTEXTUAL


def test_vim_reserves_the_lexers_words():
    syntax = (VIM / "syntax/sluice.vim").read_text()
    lists = re.findall(r"^syntax keyword (?!sluiceType)\w+ (.*)", syntax, re.MULTILINE)
    assert set(" ".join(lists).split()) == RESERVED


def test_textmate_reserves_the_lexers_words():
    rules = [rule for rule in GRAMMAR["expression"]["patterns"] if "type" not in rule["name"]]
    lists = re.findall(r"\\b\(([a-z|]+)\)\\b", " ".join(rule["match"] for rule in rules))
    assert set("|".join(lists).split("|")) == RESERVED


def test_textmate_knows_the_parsers_words():
    patterns = [
        rule["match"] for rule in (GRAMMAR["definition"], *GRAMMAR["contextual"]["patterns"])
    ]
    words = re.findall("[a-z]{2,}", re.sub(r"\\[a-z]|A-Za-z", " ", " ".join(patterns)))
    assert set(words) - RESERVED == CONTEXTUAL


@pytest.mark.skipif(not shutil.which("vim"), reason="Vim isn't installed")
def test_vim_highlights_the_keywords_in_their_places(tmp_path):
    (tmp_path / "sample.slc").write_text(SAMPLE.lower())
    (tmp_path / "report.vim").write_text(
        f"set runtimepath^={VIM}\n"
        "syntax on\n"
        "edit +1 sample.slc\n"
        r"while search('\<\h', 'W')"
        "\n  let group = synIDattr(synID(line('.'), col('.'), 1), 'name')\n"
        "  call writefile([group . ' ' . expand('<cword>')], 'groups', 'a')\n"
        "endwhile\n"
        "quit\n"
    )
    subprocess.run(
        ["vim", "-Nesu", "NONE", "-i", "NONE", "-S", "report.vim"], cwd=tmp_path, check=True
    )
    keywords = r"^sluice(?:Keyword|Logic|Constant|Declaration|Clause) (\w+)"
    assert re.findall(keywords, (tmp_path / "groups").read_text(), re.MULTILINE) == SAMPLE_KEYWORDS
