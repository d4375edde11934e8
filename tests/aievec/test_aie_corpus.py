"""Every RUN line of mlir-aie's own tests, through `pyre-nb`, against that file's CHECK lines."""

import re
import shlex
from pathlib import Path

import pytest

from pyre_nb.cli.main import main

FOLDER = Path(__file__).resolve().parents[3] / "shared/corpus/mlir-aie"
COMMANDS = {"aie-opt": "opt", "aie-translate": "translate"}


def run_lines():
    for path in sorted(FOLDER.glob("*.mlir")):
        joined = "\n".join(re.findall(r"// RUN:(.*)", path.read_text())).replace("\\\n", " ")
        for number, line in enumerate(joined.splitlines()):
            yield pytest.param(path, line, id=f"{path.stem}-{number}")


def checks_of(path, prefix):
    """The directives of `path` that have `prefix`, under the prefix CHECK."""
    found = re.findall(rf"//\s*{prefix}((?:-(?:LABEL|SAME|NEXT|NOT|DAG|COUNT-\d+))?:.*)", path.read_text())
    assert found
    return "".join(f"// CHECK{directive.rstrip()}\n" for directive in found)


def with_map_aliases(text):
    """`text` with the maps of `affine.apply` as MLIR prints them: named at the top, with no needless parentheses."""
    chunks = []
    for chunk in text.split("// -----"):
        aliases = ""
        for number, found in enumerate(dict.fromkeys(re.findall(r"affine\.apply (affine_map<.*?\)>)", chunk))):
            inputs, result = found.split(" -> ")
            aliases += f"#map{number} = {inputs} -> ({re.sub('[()>]', '', result)})>\n"
            chunk = chunk.replace(f"{found} ", f"#map{number}").replace(found, f"#map{number}")
        chunks.append(aliases + chunk)
    return "// -----".join(chunks)


@pytest.mark.filterwarnings("ignore::pyre_nb.errors.PyreWarning")
@pytest.mark.parametrize(("path", "line"), list(run_lines()))
def test_run_line(path, line, filecheck, capsys):
    (tool, *words), checker = (shlex.split(part) for part in line.split("|"))
    status = main([COMMANDS[tool], *(str(path) if word == "%s" else word for word in words)])
    out, err = capsys.readouterr()
    assert status == 0, err
    prefix = next((word.partition("=")[2] for word in checker if "check-prefix" in word), "CHECK")
    filecheck(with_map_aliases(out), checks_of(path, prefix))
