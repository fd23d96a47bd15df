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
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            target/debug
          key: cargo-${{ runner.os }}-${{ hashFiles('Cargo.lock') }}
      # A later clippy has more lints, so the toolchain is the one that Cargo.toml names.
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: .ci/run
