name: Nightly on MI

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      seed:
        description: The seed of a run to repeat. Empty for a fresh one.
      minutes:
        description: The time budget for the numerics, in minutes. Empty for the default.
      accept:
        description: Accept this run's timings as the baseline, even if they are slower or the first.
        type: boolean

permissions:
  contents: read

concurrency: nightly-on-mi

jobs:
  nightly:
    # Without the variable, the job would wait a day for a runner that does not exist.
    if: vars.GEMMCHECK_MI_RUNNER != ''
    runs-on: [self-hosted, "${{ vars.GEMMCHECK_MI_RUNNER }}"]
    timeout-minutes: 480
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Locate the accepted baseline
        run: |
          accepted="${GEMMCHECK_ACCEPTED_BASELINE:-$HOME/.local/share/gemmcheck/accepted.json}"
          echo "GEMMCHECK_ACCEPTED_BASELINE=$accepted" >> "$GITHUB_ENV"
          mkdir -p "$(dirname "$accepted")" report

      - name: Make the first baseline
        if: inputs.accept
        run: test -e "$GEMMCHECK_ACCEPTED_BASELINE" || python3 -m tox run -e baseline

      - name: Numerics, crosscheck and timings
        id: nightly
        timeout-minutes: 420 # before the job's, so that the report is still kept
        env:
          SEED: ${{ inputs.seed }}
          MINUTES: ${{ inputs.minutes }}
        run: |
          python3 -m tox run -e nightly -- -n auto ${SEED:+"--gemm-seed=$SEED"} ${MINUTES:+"--gemm-budget=$MINUTES"} \
            2>&1 | tee report/log.txt

      - name: Accept the timings
        if: ${{ !cancelled() && (inputs.accept || (steps.nightly.outcome == 'success' && vars.GEMMCHECK_PIN_BASELINE != 'true')) }}
        run: |
          cp report/baseline.json "$GEMMCHECK_ACCEPTED_BASELINE.partial"
          mv "$GEMMCHECK_ACCEPTED_BASELINE.partial" "$GEMMCHECK_ACCEPTED_BASELINE"

      - name: Summarise
        if: always()
        env:
          OUTCOME: ${{ steps.nightly.outcome }}
        run: |
          {
            echo "Numerics, crosscheck and timings together: **$OUTCOME**. The crosscheck's output is in log.txt."
            for part in numerics timings; do
              printf '\n---\n**The %s pass**\n\n' "$part"
              cat "report/$part/summary.md" || echo "It left no report, so it did not pass."
            done
          } >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gemmcheck-nightly-${{ github.run_attempt }}
          path: report
          retention-days: 30
