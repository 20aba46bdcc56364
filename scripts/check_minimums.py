"""Install the oldest version of each dependency that pyproject.toml allows, and run the tests with them.

    python scripts/check_minimums.py [pytest arguments]

Run it with the oldest supported Python. The environment is kept in build/minimums.
"""

import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / "build" / "minimums"


def oldest_requirements():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [each for name, listed in project["optional-dependencies"].items() if name != "dev" for each in listed]
    others = [each for each in project["dependencies"] + extras if not each.startswith("elliptope")]
    if unbounded := [each for each in others if ">=" not in each]:
        sys.exit(f"State a minimum version for {', '.join(unbounded)}.")
    return [each.replace(">=", "==") for each in others]


def main():
    python = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin") / "python"
    if not ENVIRONMENT.exists():
        venv.create(ENVIRONMENT, with_pip=True)
    # Numba's version is part of a cached kernel's key, so sharing a cache would recompile on every switch.
    environment = os.environ | {"NUMBA_CACHE_DIR": str(ENVIRONMENT / "kernels")}
    for command in (["pip", "install", "--quiet", ROOT, *oldest_requirements()], ["pytest", *sys.argv[1:]]):
        if status := subprocess.run(
            [python, "-m", *command], cwd=ROOT, env=environment | {"PYTHONPATH": str(ROOT / "src")}
        ).returncode:
            sys.exit(status)


if __name__ == "__main__":
    main()
