name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # The CPU build of torch, which PyPI lacks on Linux.
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  tests:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install nox
      - run: nox -s tests lint types package
        env:
          CHROMIUM: /usr/bin/google-chrome

  laws:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        session: [conformance, gallery, ecosystem -- --quick]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install nox
      - run: nox -s ${{ matrix.session }}

  gate:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install nox
      - run: nox -s gate -- "$BASE" --markdown gate.md
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
      - if: always() && hashFiles('gate.md') != ''
        run: cat gate.md >> "$GITHUB_STEP_SUMMARY"

  history:
    if: github.event_name == 'push'
    needs: [tests, laws]
    runs-on: ubuntu-latest
    concurrency: history
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          ref: main
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install nox
      - run: nox -s history
      # A push with the workflow's own token starts no new run.
      - run: |
          git config user.name "github-actions[bot]"
          git config user.email "github-actions[bot]@users.noreply.github.com"
          git add reports/asv-results
          git diff --cached --quiet || git commit -m "Extend the benchmark history"
          git pull --rebase
          git push
      - uses: actions/upload-artifact@v4
        with:
          name: asv-site
          path: .asv/html
          include-hidden-files: true
