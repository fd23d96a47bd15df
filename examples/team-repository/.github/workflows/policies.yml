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
        with:
          fetch-depth: 0 # `o2b check --base` needs the commit that the branch started from.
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
      - run: o2b policy lint . --deny-warnings --format github
      - run: o2b policy test . --deny-unreached
      - if: github.event_name == 'pull_request'
        run: o2b check --base "$BASE" --format github
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
