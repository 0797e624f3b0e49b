name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container: rust:bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
        with:
          workspaces: |
            .
            fuzz
      - run: ci/test
      - name: Keep the failing cases
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: findings
          if-no-files-found: ignore
          path: |
            target/findings
            fuzz/artifacts
