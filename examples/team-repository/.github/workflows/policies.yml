name: Policies

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Set the repository variables O2B_GIT_URL and O2B_REV to the o2b that your team runs.
      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/o2b
          key: o2b-${{ runner.os }}-${{ vars.O2B_REV }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$URL" --rev "$REV" o2b
        env:
          URL: ${{ vars.O2B_GIT_URL }}
          REV: ${{ vars.O2B_REV }}
      - run: o2b policy lint policies --deny-warnings --format github
      - run: o2b policy test policies --deny-unreached
