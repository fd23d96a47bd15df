name: CI

on:
  pull_request:
  push:
    branches: [main]
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-latest, run: .ci/run }
          - { runner: ubuntu-24.04-arm, run: cargo test --locked }
          - { runner: macos-latest, run: cargo test --locked }
          - { runner: windows-latest, run: cargo test --locked }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v5
        with:
          path: |
            ~/.cargo/registry
            target/debug
          key: cargo-${{ matrix.runner }}-${{ hashFiles('Cargo.lock') }}
      - uses: ./.github/actions/rust
      - run: ${{ matrix.run }}
