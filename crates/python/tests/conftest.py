import json
import signal
import subprocess
from pathlib import Path

import pytest
from sklearn.datasets import load_iris

# A shell's background job ignores Ctrl-C, and the tests of it would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[3]


@pytest.fixture(scope="session")
def command(root):
    """Runs the `karush` command, which `cargo build --release` must have built."""

    def run(*arguments):
        program = [root / "target/release/karush", "--json", *map(str, arguments)]
        done = subprocess.run(program, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def iris():
    return load_iris(return_X_y=True)
