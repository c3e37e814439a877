#!/usr/bin/env bash
# Builds the wheel and runs it in an empty folder, on the dependencies of the given Python.
set -euo pipefail

python=$(cd "$(dirname "$1")" && pwd)/$(basename "$1")
checkout=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$python" -m pip install --quiet --disable-pip-version-check --no-deps --target "$scratch/site" "$checkout"
export PYTHONPATH=$scratch/site
mkdir "$scratch/empty folder"
cd "$scratch/empty folder"
[[ $("$python" -c "from cohortatlas.dag import DAG_ROOT; print(DAG_ROOT)") == */site/*/bundled ]]

cohortatlas=$scratch/site/bin/cohortatlas
"$cohortatlas" run --dry-run --quiet all
"$cohortatlas" run --configfile "$checkout/tests/methods/guided_tree/tiny.yaml"
test -s results/report/index.html
