"""Writes each table in the docs from experiments/results/, or checks that they agree.

A table stands between `<!-- table: NAME -->` and `<!-- end -->`, where NAME is a
function of one of this folder's files.
"""

import argparse
import re
from pathlib import Path

from experiments.tables import bundled, scores, speed, trials
from support import UserError
from support.system.command import command

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"<!-- table: (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def render(match: re.Match[str]) -> str:
    tables = vars(scores) | vars(trials) | vars(speed) | vars(bundled)
    header, *rows = tables[match[1]]()
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n".join([f"<!-- table: {match[1]} -->", *lines, "", "<!-- end -->"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="fail instead of writing")
    check = parser.parse_args().check
    with command():
        for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))):
            text = path.read_text("utf-8")
            if (fresh := BLOCK.sub(render, text)) != text:
                if check:
                    raise UserError(
                        f"{path.name} disagrees with the results: make tables"
                    )
                path.write_text(fresh, "utf-8")


if __name__ == "__main__":
    main()
