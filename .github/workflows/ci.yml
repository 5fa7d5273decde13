name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    # On Windows too, where PowerShell would go on after a command fails.
    shell: bash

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

  emulated-arm:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup toolchain install 1.95.0 --profile minimal --target aarch64-unknown-linux-gnu
          rustup default 1.95.0
          sudo apt-get update
          sudo apt-get install --yes gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
      - run: .ci/aarch64

  other-systems:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup toolchain install 1.95.0 --profile minimal --component clippy --no-self-update
          rustup default 1.95.0
      - run: cargo test --release --locked --no-fail-fast
      # .ci/run cannot see the code that is compiled only for these systems.
      - run: cargo clippy --release --locked --all-targets -- --deny warnings

  c-and-cpp:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - run: |
          rustup toolchain install 1.95.0 --profile minimal --no-self-update
          rustup default 1.95.0
      # From source, so that every system has the same version. Its headers need no build, and no Fortran.
      - name: Install Eigen
        run: |
          git clone --depth 1 --branch 3.4.0 https://gitlab.com/libeigen/eigen.git target/eigen
          cmake -S target/eigen -B target/eigen-build -DCMAKE_INSTALL_PREFIX="$PWD/target/prefix" \
            -DBUILD_TESTING=OFF -DEIGEN_BUILD_DOC=OFF -DCMAKE_Fortran_COMPILER=NOTFOUND
          cmake --install target/eigen-build
      # Visual Studio's generator reads --config, and the others CMAKE_BUILD_TYPE.
      - name: Install Karush
        run: |
          cmake -S crates/c -B target/c -DCMAKE_BUILD_TYPE=Release
          cmake --build target/c --config Release
          cmake --install target/c --config Release --prefix "$PWD/target/prefix"
      - name: Test the examples
        run: |
          cmake -S examples/c -B target/c-examples -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$PWD/target/prefix"
          cmake --build target/c-examples --config Release
          # Windows looks for a DLL on PATH.
          export PATH=$PWD/target/prefix/bin:$PWD/target/prefix/lib:$PATH
          ctest --test-dir target/c-examples --build-config Release --output-on-failure --no-tests=error

  # One wheel for each system serves every Python from 3.11 on.
  wheels:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: linux-x86_64, os: ubuntu-latest, all-tests: false }
          - { name: linux-aarch64, os: ubuntu-24.04-arm, all-tests: true }
          - { name: macos-x86_64, os: macos-15-intel, all-tests: false }
          - { name: macos-aarch64, os: macos-latest, all-tests: true }
          - { name: windows-x86_64, os: windows-latest, all-tests: true }
    name: wheel (${{ matrix.name }})
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      # The tests read the command's output, which is UTF-8 whatever Windows' code page is.
      PYTHONUTF8: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: |
          rustup toolchain install 1.95.0 --profile minimal --no-self-update
          rustup default 1.95.0
      # On Linux it builds in a manylinux container, so that the wheel runs on an older glibc.
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: 1.95.0
          maturin-version: v1.17.0
          manylinux: "2_28"
          args: --release --locked --manifest-path crates/python/Cargo.toml --out dist
      - name: Run the package's example, with only its declared dependencies
        run: |
          pip install pytest dist/*.whl
          pytest crates/python/tests/test_docs.py -k python/README
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.name }}
          path: dist/*.whl
          if-no-files-found: error
      # Only the command's tests use LIBSVM, which would have to be compiled.
      - name: Run all of the package's tests
        if: matrix.all-tests
        run: |
          grep -v ^libsvm .ci/requirements.txt > requirements.txt
          pip install -r requirements.txt
          cargo build --release --locked
          pytest crates/python/tests

  minimum-rust:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.89.0 --profile minimal
      - run: cargo +1.89.0 check --locked
