"""Builds the package `bdrybot` from the flat files, to claim one import name."""

import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

FLAT = ["data", "bdry", "metrics", "at_bdry", "train", "detect"]
SIBLING = re.compile(rf"^(\s*)from ({'|'.join(FLAT)}|support)\b", re.MULTILINE)


class PackageFlatFiles(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        self.package = Path(tempfile.mkdtemp())
        caches = shutil.ignore_patterns("__pycache__", "hatch_build.py")
        shutil.copytree(root / "support", self.package / "support", ignore=caches)
        for file in (self.package / "support" / "package").iterdir():
            shutil.move(file, self.package)
        # The card has the model's terms, and credits the data that it learned from.
        shutil.copy(root / "docs/model-card.md", self.package / "support/bundled")
        for name in FLAT:
            shutil.copy(root / f"{name}.py", self.package)
        for file in self.package.rglob("*.py"):
            dots = "." * len(file.relative_to(self.package).parts)
            source = SIBLING.sub(rf"\1from {dots}\2", file.read_text("utf-8"))
            file.write_text(source, "utf-8")
        build_data["force_include"][str(self.package)] = "bdrybot"

    def finalize(
        self, version: str, build_data: dict[str, Any], artifact_path: str
    ) -> None:
        shutil.rmtree(self.package)
