name: Prove a series

on:
  workflow_call:
    inputs:
      series:
        description: The directory of its series.toml.
        type: string
        required: true

permissions:
  contents: read

jobs:
  releases:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    outputs:
      matrix: ${{ steps.list.outputs.matrix }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/gpatch
        with:
          prove: "false"
      - id: list
        env:
          GPATCH_SERIES: ${{ inputs.series }}
        run: |
          matrix=$(gpatch status --matrix)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  prove:
    needs: releases
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.releases.outputs.matrix) }}
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/gpatch
        with:
          series: ${{ inputs.series }}
          release: ${{ matrix.release }}
          strict: "true"
          docs: "true"
