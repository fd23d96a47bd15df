name: Rust
description: Installs the toolchain that Cargo.toml names, since a later clippy has more lints.

runs:
  using: composite
  steps:
    - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      shell: bash
