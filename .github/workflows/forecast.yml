name: Forecast

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions: {}

concurrency: forecast

jobs:
  # This job runs upstream's newest code, so it holds no token that can write.
  forecast:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: vllm-gaudi, series: . }
          - { name: sglang, series: examples/sglang }
    runs-on: ubuntu-latest
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/gpatch
        with:
          prove: "false"
      - id: forecast
        env:
          GPATCH_SERIES: ${{ matrix.series }}
          REPORT: ${{ runner.temp }}/${{ matrix.name }}.md
        run: |
          code=0
          gpatch forecast --verify --summary "$REPORT" || code=$?
          echo "code=$code" >> "$GITHUB_OUTPUT"
          # 1 and 2 are news about a fix. Any other code is a failure of this job.
          [ "$code" -le 2 ] || exit "$code"
          cat "$REPORT" >> "$GITHUB_STEP_SUMMARY"
      - if: steps.forecast.outputs.code != '0'
        uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.name }}
          path: ${{ runner.temp }}/${{ matrix.name }}.md

  issue:
    needs: forecast
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      issues: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: reports
          merge-multiple: true
      - name: Open or update the issue
        if: hashFiles('reports/*.md') != ''
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          TITLE: Upstream changes affect the fixes
        run: |
          cat reports/*.md > body.md
          number=$(gh issue list --search "in:title \"$TITLE\"" --app github-actions \
            --json number --jq '.[0].number // empty')
          if [ -n "$number" ]; then
            gh issue edit "$number" --body-file body.md
          else
            gh issue create --title "$TITLE" --body-file body.md
          fi
