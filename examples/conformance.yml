# Copy this to .github/workflows/, with your own generator in place of mycompiler.py.
# requirements.txt names sassgate, by its wheel or its git URL, and what your generator imports.
name: Conformance

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  conformance:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install -r requirements.txt
      - run: sassgate check --implementation mycompiler.py --profile seeded --require-frozen
      - run: sassgate bench --implementation mycompiler.py --device emulator --rounds 10 --no-gate
      - run: sassgate report --only-counts
      - name: Summarise
        if: always()
        run: |
          sassgate report --only-counts || true
          cat sassgate-out/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: conformance
          path: sassgate-out
