name: fuzz

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      seed:
        description: The campaign's seed (default is the run's number)
      cases:
        description: How many cases to run, over all shards
        default: "8000000"

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: Swatinem/rust-cache@v2
      - run: . ci/common.sh && need_build_tools && cargo build --release --locked --bin affirm
      - uses: actions/upload-artifact@v4
        with:
          name: affirm
          path: target/release/affirm
          retention-days: 1

  shard:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    env:
      SEED: ${{ inputs.seed || github.run_number }}
      CASES: ${{ inputs.cases || '8000000' }}
      SHARD: ${{ matrix.shard }}
      SHARDS: ${{ strategy.job-total }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: affirm
      - run: |
          chmod +x affirm
          ./affirm fuzz --seed "$SEED" --cases "$CASES" --shard "$SHARD/$SHARDS" --out findings --json "findings/$SHARD.json"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: findings

  report:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: affirm
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: findings
          merge-multiple: true
      - name: Merge the reports
        shell: bash
        run: |
          chmod +x affirm
          ./affirm report findings/*.json --json findings/all.json | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: findings
          path: findings
