name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # A fixed version, so that a new lint in clippy cannot fail an unrelated change.
      - run: |
          rustup toolchain install 1.95.0 --profile minimal --component rustfmt,clippy
          rustup default 1.95.0
      - run: .ci/run

  # What would make .ci/run too slow: PyTorch, skfolio, the lowest versions of cvxpy and qpsolvers, the
  # features for other crates' arrays, and WebAssembly.
  extras:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "20"
      - run: |
          rustup toolchain install 1.95.0 --profile minimal --target wasm32-unknown-unknown
          rustup default 1.95.0
      - run: .ci/wasm
      - run: cargo test --release --doc -p karush-qp -p karush-svm --features ndarray,nalgebra arrays
      - run: |
          pip install pytest "./crates/python[torch]"
          pytest crates/python/tests/test_torch.py
      # These are the lower limits in crates/python/pyproject.toml.
      - run: |
          pip install cvxpy==1.9.0 qpsolvers==4.11.0
          pytest crates/python/tests/test_cvxpy_and_qpsolvers.py
      # skfolio depends on cvxpy-base, whose files replace cvxpy's, so it comes last.
      - run: |
          pip uninstall --yes cvxpy
          pip install skfolio "cvxpy-base>=1.9" highspy
          pytest crates/python/tests/test_cvxpy_and_qpsolvers.py -k skfolio

  minimum-rust:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.89.0 --profile minimal
      - run: cargo +1.89.0 check --locked
