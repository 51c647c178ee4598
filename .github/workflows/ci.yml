name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  cpu:
    if: github.event_name != 'schedule'
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - run: .ci/run
      - name: Summarise
        if: always()
        run: |
          .venv/bin/sassgate report --only-counts || true
          cat sassgate-out/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: cpu
          path: sassgate-out

  fuzz:
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint constraints.txt .
      # Last night's failures are replayed first, so they are kept even when the job fails.
      - uses: actions/cache/restore@v4
        with:
          path: sassgate-out
          key: fuzz-${{ github.run_id }}
          restore-keys: fuzz-
      - run: sassgate fuzz --seconds 1800
      - run: sassgate check --mutants
        if: ${{ !cancelled() }}
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: sassgate-out
          key: fuzz-${{ github.run_id }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: fuzz
          path: sassgate-out

  # Set the repository variable GPU_RUNNER to true once a runner with the label gpu exists. Pull
  # requests are left out, since a stranger's code should not run on your own machine.
  gpu:
    if: vars.GPU_RUNNER == 'true' && github.event_name != 'pull_request'
    runs-on: [self-hosted, gpu]
    concurrency: gpu
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: |
          python3 -m venv .venv
          .venv/bin/pip install --constraint constraints.txt --editable . nvidia-cublas
      - run: .venv/bin/pytest -m gpu
      - name: Summarise
        if: always()
        run: |
          .venv/bin/sassgate report || true
          cat sassgate-out/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gpu
          path: sassgate-out
