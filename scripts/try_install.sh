#!/bin/sh
# Installs pyre_nb as a user would, and compiles and runs a program with no C compiler on the PATH.
#
#   scripts/try_install.sh PYTHON...
#
# Each Python gets a new environment outside the checkout for each of WAYS: a wheel, an sdist, and a git URL, which
# installs the last commit.
set -eu
[ $# -gt 0 ] || { echo "usage: [WAYS='wheel sdist git'] $0 PYTHON..." >&2; exit 2; }
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
unset PYTHONPATH

# A copy is built, so that the checkout gains no build folders. The wheel is made from the sdist.
mkdir "$work/source" "$work/tools"
git -C "$checkout" ls-files -z --cached --others --exclude-standard |
    tar -C "$checkout" --null --ignore-failed-read -T - -cf - | tar -C "$work/source" -xf -
"$1" -m venv "$work/builder"
"$work/builder/bin/pip" install --quiet --disable-pip-version-check build
"$work/builder/bin/python" -m build --outdir "$work/dist" "$work/source" >"$work/log" 2>&1 || { cat "$work/log"; exit 1; }
ln -s "$(command -v git)" "$work/tools/git"

cat >"$work/square.mlir" <<'END'
func.func @main(%a: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %zero = arith.constant dense<0.0> : tensor<2x2xf32>
  %y = linalg.matmul ins(%a, %a : tensor<2x2xf32>, tensor<2x2xf32>) outs(%zero : tensor<2x2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
END
cat >"$work/use.py" <<'END'
import pathlib, shutil, sys
import numpy as np
import pyre_nb as pyre

package = pathlib.Path(pyre.__file__).resolve().parent
assert package.is_relative_to(pathlib.Path(sys.prefix).resolve()) and (package / "py.typed").is_file()
assert not any(map(shutil.which, ["cc", "gcc", "clang", "as", "ld"]))
assert all(getattr(pyre, name) for name in pyre.__all__)
a = np.float32([[1, 2], [3, 4]])
pyre.compile("square.mlir").save("square.pyre")
assert (pyre.load("square.pyre")(a) == a @ a).all() and (pyre.jit(lambda x: x @ x + 1)(a) == a @ a + 1).all()
END

for python in "$@"; do
    for way in ${WAYS:-wheel sdist git}; do
        case $way in
        wheel) package=$(echo "$work"/dist/*.whl) ;;
        sdist) package=$(echo "$work"/dist/*.tar.gz) ;;
        git) package="git+file://$checkout" ;;
        *) echo "unknown way '$way'" >&2; exit 2 ;;
        esac
        "$python" -m venv --clear --without-pip "$work/env"
        (
            cd "$work"
            export PATH="$work/env/bin:$work/tools" PYRE_CACHE=0
            builder/bin/pip --python env/bin/python install --quiet --disable-pip-version-check --no-compile "$package"
            python use.py
            result=$(pyre-nb run square.pyre --input=2x2xf32=1,2,3,4)
            case $result in *"2x2xf32=[7 10][15 22]"*) ;; *) echo "wrong result: $result" >&2; exit 1 ;; esac
            echo "ok: $way on $(python --version)"
        )
    done
done
