name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  archive:
    needs: check
    strategy:
      matrix:
        include:
          - { runner: ubuntu-latest, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: windows-latest, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/dist
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      # The installers take each archive's checksum from its manifest.
      - run: dist build --tag "$GITHUB_REF_NAME" --artifacts local --target "$TARGET" --output-format json >"$TARGET-dist-manifest.json"
      - run: mv -- *-dist-manifest.json target/distrib
      - run: '"target/$TARGET/dist/o2b" demo'
      - if: runner.os != 'Windows'
        run: install/stage-plugin "target/$TARGET/dist/o2b" target/distrib
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: target/distrib/*.*

  draft:
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./.github/actions/dist
      - uses: actions/download-artifact@v8
        with:
          path: target/distrib
          merge-multiple: true
      - run: dist build --tag "$GITHUB_REF_NAME" --artifacts global
      # These checksums cover the plugin's archives too.
      - run: |
          rm -- *.json
          sha256sum -- *.tar.gz *.zip o2b-installer.* >sha256.sum
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes -- *
        working-directory: target/distrib
        env:
          GH_TOKEN: ${{ github.token }}
