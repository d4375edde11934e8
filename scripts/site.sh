#!/bin/sh
# Build the site in _docs/. It shows the cells' outputs and the committed notebooks hold none, so a copy is run.
set -eu
cd "$(dirname "$0")/.."
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -RP pyproject.toml _quarto.yml examples nbs pyre_nb "$copy"
(cd "$copy" && PYRE_FRAMES=1 nbdev-test --save && nbdev-docs)
rm -rf _docs
mv "$copy/_docs" _docs
echo "Open _docs/index.html"
