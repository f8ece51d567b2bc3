"""The manual's examples run, and its links resolve."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from clusterfit.bundled import example_catalog
from clusterfit.cli.main import app, main

ROOT = Path(__file__).parents[1]
PAGES = [
    str(path.relative_to(ROOT))
    for path in (*ROOT.glob("*.md"), *ROOT.glob("[a-z]*/*.md"))
    if "out" not in path.parent.name
]


def extract_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def extract_commands(page):
    lines = [line for block in extract_blocks(page, "sh") for line in block.splitlines()]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("clusterfit ")]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/model.md",
        "docs/results.md",
        "docs/python.md",
        "docs/tutorial.md",
        "catalogs/README.md",
    ],
)
def test_examples_run_on_the_bundled_catalog(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("stars.csv").write_bytes(example_catalog().read_bytes())
    assert extract_commands(page) or extract_blocks(page, "python")
    for arguments in extract_commands(page):
        with pytest.raises(SystemExit) as exit_info:
            main(arguments)
        assert exit_info.value.code == 0, arguments
    namespace = {}
    for block in extract_blocks(page, "python"):
        # The tutorial's blocks share one namespace; every other block must be self-contained.
        exec(block, namespace if page == "docs/tutorial.md" else {})


def test_every_command_in_the_manual_parses():
    commands = [arguments for page in PAGES for arguments in extract_commands(page)]
    assert {arguments[0] for arguments in commands} == set(get_command(app).commands)
    for name, *arguments in commands:
        get_command(app).commands[name].make_context(name, arguments)


def test_links_and_anchors_resolve():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
            path = (ROOT / page).parent / target if target else ROOT / page
            assert path.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
