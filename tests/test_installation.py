"""Installation stops early on an unsupported Python, and every imported package is declared."""

import ast
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[1]
PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
REQUIRED_VERSION = (ROOT / ".python-version").read_text().strip()
# Prints its version for -c, and copies itself and a stub of pip for -m venv
MOCK_INTERPRETER = """#!/bin/sh
[ "$1" = -c ] && echo {version} && exit
mkdir -p .venv/bin && cp "$0" .venv/bin/python && : > .venv/pyvenv.cfg
echo '#!/bin/sh' > .venv/bin/pip && chmod +x .venv/bin/pip
"""
requires_shell = pytest.mark.skipif(not shutil.which("sh"), reason="no POSIX shell")


@pytest.fixture
def checkout(tmp_path):
    """The setup scripts, and a bin directory with no interpreter."""
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    for name in "pyproject.toml", ".python-version":
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "bin").mkdir()
    for command in "cat", "chmod", "cmp", "cp", "dirname", "mkdir":
        (tmp_path / "bin" / command).symlink_to(shutil.which(command))
    return tmp_path


def create_interpreter(path, version):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(MOCK_INTERPRETER.format(version=version))
    path.chmod(0o755)


def run_script(checkout, name, **variables):
    environment = {"PATH": str(checkout / "bin"), **variables}
    return subprocess.run([checkout / "scripts" / name], env=environment, capture_output=True, text=True)


def assert_explains_requirement(message):
    for expected in f"needs Python {REQUIRED_VERSION}", "h5py", f"uv python install {REQUIRED_VERSION}":
        assert expected in message


@requires_shell
@pytest.mark.parametrize(
    ("python", "cause"),
    [
        ("", "There is no Python 3.14 on PATH."),
        ("python3", "PYTHON=python3 is Python 3.15."),
        ("removed/python", "PYTHON=removed/python is missing or does not run."),
    ],
)
def test_example_stops_before_creating_venv(checkout, python, cause):
    create_interpreter(checkout / "bin/python3", "3.15")
    process = run_script(checkout, "example.sh", PYTHON=python)
    assert (process.returncode, process.stderr.splitlines()[0]) == (1, cause)
    assert_explains_requirement(process.stderr)
    assert not (checkout / ".venv").exists()


@requires_shell
@pytest.mark.parametrize(("name", "python"), [("python3.14", ""), ("python3", ""), ("my python", "my python")])
def test_setup_finds_supported_interpreter(checkout, name, python):
    create_interpreter(checkout / "bin" / name, REQUIRED_VERSION)
    process = run_script(checkout, "setup.sh", PYTHON=python)
    assert (process.returncode, process.stderr) == (0, "")
    assert (checkout / ".venv/installed").exists()
    process = run_script(checkout, "setup.sh", PYTHON="removed")
    assert process.returncode == 0 and "Using the existing .venv" in process.stderr


@requires_shell
@pytest.mark.parametrize("cause", ["is Python 3.15", "is missing or does not run"])
def test_setup_rejects_stale_venv(checkout, cause):
    create_interpreter(checkout / "bin/python3", REQUIRED_VERSION)
    assert run_script(checkout, "setup.sh").returncode == 0
    (checkout / ".venv/bin/python").unlink()
    if "3.15" in cause:
        create_interpreter(checkout / ".venv/bin/python", "3.15")
    process = run_script(checkout, "setup.sh")
    assert process.returncode == 1 and f".venv/bin/python {cause}. Delete .venv" in process.stderr


@pytest.mark.parametrize("minor", [13, 14, 15])
def test_build_hook_rejects_other_versions(monkeypatch, minor):
    interface = SimpleNamespace(BuildHookInterface=object)  # hatchling exists only in pip's build environment
    monkeypatch.setitem(sys.modules, "hatchling.builders.hooks.plugin.interface", interface)
    path = ROOT / PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["hooks"]["custom"]["path"]
    hook = runpy.run_path(str(path))["PythonVersionHook"]()
    hook.root, message = str(ROOT), None
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", (3, minor, 0))
        try:
            hook.initialize("standard", {})
        except SystemExit as error:
            message = error.code
    if minor == 14:
        assert message is None
    else:
        assert message.startswith(f"This is Python 3.{minor}.")
        assert_explains_requirement(message)


def test_imported_packages_are_declared():
    project, modules = PYPROJECT["project"], set()
    extras = [items for name, items in project["optional-dependencies"].items() if name != "dev"]
    requirements = [item for items in (project["dependencies"], *extras) for item in items]
    declared = {name for item in requirements for name in re.findall(r"[\w-]+", item.partition(">")[0])}
    for path in (ROOT / "clusterfit").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module.partition(".")[0])
    distributions = packages_distributions()
    undeclared = {
        module
        for module in modules - sys.stdlib_module_names - {"clusterfit"}
        if not declared & {name.lower().replace("_", "-") for name in distributions.get(module, [module])}
    }
    assert undeclared == set()
