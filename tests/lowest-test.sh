#!/usr/bin/env bash
# Runs tests on the lowest versions that pyproject.toml allows, in an environment of their own.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."
venv=${LOWEST_VENV:-.venv-lowest}

"${PYTHON:-python3}" -m venv "$venv"
"$venv/bin/python" - >"$venv/lowest.txt" <<'PYTHON'
import tomllib

with open("pyproject.toml", "rb") as file:
    for requirement in tomllib.load(file)["project"]["dependencies"]:
        print(requirement.partition(",")[0].replace(">=", "=="))
PYTHON
"$venv/bin/pip" install --quiet --disable-pip-version-check \
    --constraint "$venv/lowest.txt" --editable '.[dev]'
"$venv/bin/pytest" "$@"
