"""The package as a user gets it."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="the script builds the files that git lists")
def test_a_wheel_runs_in_a_new_environment_without_a_compiler():
    script, environment = ROOT / "scripts/try_install.sh", os.environ | {"WAYS": "wheel"}
    done = subprocess.run([script, sys.executable], capture_output=True, text=True, env=environment)
    assert done.returncode == 0 and "ok: wheel" in done.stdout, done.stdout + done.stderr
