name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test-linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup target add x86_64-pc-windows-msvc
      - uses: mamba-org/setup-micromamba@v2
      - name: Let an ordinary user record with kernel frames
        run: sudo sysctl kernel.perf_event_paranoid=1 kernel.kptr_restrict=0
      - run: scripts/test

  test-install:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - run: rustup update stable
      - uses: mamba-org/setup-micromamba@v2
      - run: sudo sysctl kernel.perf_event_paranoid=2
      - run: scripts/test-install

  test-windows:
    runs-on: windows-2022
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo clippy --workspace --all-targets --locked -- -D warnings
      - run: cargo test --workspace --locked

  # Builds the executable that is released, and has that very file profile a program with a known answer.
  release:
    strategy:
      fail-fast: false
      matrix:
        include:
          # The oldest image, because the .NET agent needs a C library at least as new as its builder's.
          - os: ubuntu-22.04
            # Only the executable is static: the agent shares the C library of the process that loads it.
            rustflags: ""
            executable: tracesift
            asset: tracesift-linux-x86_64
          - os: windows-2022
            rustflags: -C target-feature=+crt-static
            executable: tracesift.exe
            asset: tracesift-windows-x86_64.exe
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      RUSTFLAGS: ${{ matrix.rustflags }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo rustc --release --locked --package tracesift --bin tracesift -- -C target-feature=+crt-static
      - run: cp "target/release/${{ matrix.executable }}" "${{ matrix.asset }}"
      - if: runner.os == 'Linux'
        run: sudo sysctl kernel.perf_event_paranoid=2
      - run: ./${{ matrix.asset }} doctor
      - run: python .github/known_answer.py ./${{ matrix.asset }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.asset }}
          path: ${{ matrix.asset }}

  publish:
    if: startsWith(github.ref, 'refs/tags/v')
    needs: [test-linux, test-install, test-windows, release]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: (cat LICENSE && echo && python3 scripts/dependencies.py notices) >tracesift-licences.txt
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum tracesift-* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" tracesift-* SHA256SUMS --repo "$GITHUB_REPOSITORY" --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
