"""Run the code in the README and the manual.

A page's ``python`` blocks, and the ``elliptope`` lines of its ``sh`` blocks, run in order in one process,
in an empty folder with a copy of examples/.
"""

import contextlib
import io
import re
import shlex
import shutil
import sys
import tempfile
import warnings
from pathlib import Path

from elliptope.cli.main import run

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"(?:^|&& )(?:\.venv/bin/)?elliptope (.*)", re.MULTILINE)


def run_page(page):
    """Return the number of blocks that ran. A command may end with status 1 only if its comment says so."""
    namespace = {}
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    for language, code in blocks:
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
            continue
        for line in COMMAND.findall(code.replace("\\\n", " ")):
            status = run(shlex.split(line, comments=True))
            if status != ("status 1" in line):
                sys.exit(f"{page}: `elliptope {line}` ended with status {status}")
    return len(blocks)


def main():
    warnings.simplefilter("error")
    pages = [Path(name).resolve() for name in sys.argv[1:]] or [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
    blocks = 0
    for page in sorted(pages):
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            shutil.copytree(ROOT / "examples", "examples")
            with contextlib.redirect_stdout(io.StringIO()):
                blocks += run_page(page)
    print(f"Ran {blocks} blocks of code in {len(pages)} pages.")


if __name__ == "__main__":
    main()
