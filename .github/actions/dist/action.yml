name: dist
description: Installs dist, and tells it where the installers will find the archives.

runs:
  using: composite
  steps:
    - uses: ./.github/actions/rust
    - run: cargo install cargo-dist --version 0.34.0 --locked --debug
      shell: bash
    # Each fork's installers fetch that fork's archives.
    - run: perl -i -pe 's|^\[package\]|$&\nrepository = "$ENV{GITHUB_SERVER_URL}/$ENV{GITHUB_REPOSITORY}"|' Cargo.toml
      shell: bash
