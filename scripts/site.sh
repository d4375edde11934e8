#!/bin/sh
# Build the site in _docs/. It shows the cells' outputs and the committed notebooks hold none, so a copy is run.
set -eu
cd "$(dirname "$0")/.."
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -RP pyproject.toml _quarto.yml docs examples nbs pyre_nb "$copy"
(
    cd "$copy"
    export PYRE_CACHE=0 PYRE_FRAMES=1
    nbdev-test --save --skip-folder-re '^(tutorials$|viz$|[_.])'
    # These show times, so each has the machine to itself.
    nbdev-test --save --n-workers 1 nbs/tutorials
    nbdev-test --save --n-workers 1 nbs/viz
)
python scripts/book.py "$copy/nbs" _docs
echo "The site is in _docs/. To read it: python -m http.server --bind 127.0.0.1 --directory _docs"
