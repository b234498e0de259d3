name: Proofs

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: proofs-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  vllm-gaudi:
    uses: ./.github/workflows/prove-series.yml
    with:
      series: .

  sglang:
    uses: ./.github/workflows/prove-series.yml
    with:
      series: examples/sglang
