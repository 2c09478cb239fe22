name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-install, test-classic]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # pip clones this checkout
      - uses: actions/setup-python@v5
        with:
          python-version: '3.11'
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.target == 'test-classic'
      - run: make ${{ matrix.target }}
