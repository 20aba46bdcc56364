#!/usr/bin/env bash
# Build the sdist and, from it, the wheel. Install that alone, away from the source, and run every command.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"$root/.venv/bin/python" -m build --outdir "$work/dist" "$root" >"$work/build.log" 2>&1 || { cat "$work/build.log"; exit 1; }
"${PYTHON:-python3}" -m venv "$work/env"
"$work/env/bin/pip" install -q "$work"/dist/*.whl
cd "$work"
PATH="$work/env/bin:$PATH" bash "$root/scripts/try_commands.sh"
echo "The wheel works."
