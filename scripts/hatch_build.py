"""A build hook that stops `pip install .` on an unsupported Python, before any dependency is built.

It runs on the unsupported interpreter, so it must not use recent syntax.
"""

import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PythonVersionHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        current_version = f"{sys.version_info[0]}.{sys.version_info[1]}"
        if current_version != (root / ".python-version").read_text().strip():
            requirement = (root / "scripts/python_requirement.txt").read_text().strip()
            sys.exit(f"This is Python {current_version}.\n{requirement}")
