"""The examples in the user's pages run, and show what they say."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from sggp import SymbolicRegressor
from sggp.cli import app, main
from sggp.language.operators import OPERATORS

ROOT = Path(__file__).parents[1]
TOPICS = ["getting-started", "api", "cli", "tables", "trust", "choosing", "saving", "steering", "drift"]
PAGES = ["README.md", *(f"docs/{topic}.md" for topic in TOPICS)]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES)
def test_examples(page, monkeypatch, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    commands = re.findall(r"\bsggp (fit examples/[^#`\n]*|(?:predict|export) \w+\.json[^#`\n]*)", read(page))
    for command in commands:
        with pytest.raises(SystemExit, match="^0$"):
            main([*shlex.split(command), *["--evaluations", "100"] * command.startswith("fit")])
    session = doctest.DocTestParser().get_doctest(read(page).replace("```", ""), {}, page, page, 0)
    result = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(session)
    assert result.failed == 0 and result.attempted + len(commands) > 0


def test_the_references_are_complete():
    commands = [get_command(app).commands[name] for name in ("fit", "predict", "export")]
    assert [name for name in SymbolicRegressor().get_params() if f"`{name}`" not in read("docs/api.md")] == []
    options = [name for command in commands for option in command.params for name in option.opts if name[0] == "-"]
    assert [name for name in options if f"`{name}" not in read("docs/cli.md")] == []
    assert [name for name in OPERATORS if f"`{name}`" not in read("docs/api.md")] == []


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\(docs/([\w-]+\.md)", read("README.md"))) == {page.name for page in ROOT.glob("docs/*.md")}
