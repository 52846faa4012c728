# Copy this to .github/workflows/fgpt.yml in a model's repository. It expects an fgpt.toml at the root, the
# generated package committed, captured calls in tests/snapshots, and fgpt pinned in requirements.txt.
name: fgpt
on: [push, pull_request]
permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      # Optional: with a compiler, the report also has coverage and the first procedure that diverges.
      - run: sudo apt-get update && sudo apt-get install -y gfortran
      - name: The committed translation is current
        run: fgpt translate --check
      - name: It reproduces the captured calls
        if: ${{ !cancelled() }}
        run: fgpt verify --snapshots tests/snapshots --junit report/junit.xml --html report/index.html
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: fgpt-report
          path: report
