name: Nightly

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
      accept_case:
        description: Accept only this case, such as mm-f16-2048x2048x2048-triton.

permissions:
  contents: read

concurrency: nightly

defaults:
  run:
    shell: bash

env:
  SEED: ${{ inputs.seed }}
  GEMMCHECK_NIGHT_MINUTES: ${{ inputs.minutes || vars.GEMMCHECK_NIGHT_MINUTES || 240 }}
  GEMMCHECK_NIGHT_MIN_SHARE: ${{ vars.GEMMCHECK_NIGHT_MIN_SHARE || 50 }}

jobs:
  # Races and stray reads show only in the emulator.
  emulated:
    strategy:
      fail-fast: false
      matrix:
        target: [gfx90a, gfx942, gfx950]
    runs-on: ubuntu-latest
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"

      - name: Install torch
        run: |
          python3 -m pip install --index-url https://download.pytorch.org/whl/cpu torch==2.13.0
          python3 -m pip install triton==3.7.1 tox

      - name: Numerics
        timeout-minutes: 340 # before the job's, so that the report is still kept
        env:
          TARGET: ${{ matrix.target }}
        run: python3 -m tox run -e emulated -- --gemm-target "$TARGET" ${SEED:+"--gemm-seed=$SEED"}

      - name: Summarise
        if: always()
        run: cat report/emulated/summary.md >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gemmcheck-nightly-${{ matrix.target }}-${{ github.run_attempt }}
          path: report
          retention-days: 30

  nightly:
    # Without the variable, the job would wait a day for a runner that does not exist.
    if: vars.GEMMCHECK_MI_RUNNER != ''
    runs-on: [self-hosted, "${{ vars.GEMMCHECK_MI_RUNNER }}"]
    timeout-minutes: 480
    env:
      GEMMCHECK_NIGHT_REQUIRE: ${{ vars.GEMMCHECK_NIGHT_REQUIRE || 'gpu,rocm,ck' }}
      GEMMCHECK_NIGHT_TOLERANCE: ${{ vars.GEMMCHECK_NIGHT_TOLERANCE || 2 }}
      GEMMCHECK_NIGHT_L2: ${{ vars.GEMMCHECK_NIGHT_L2 || 'warm' }}
      # A scheduled run is always of the default branch, and its event does not name the repository.
      MAY_ACCEPT: ${{ github.event_name == 'schedule' || github.ref == format('refs/heads/{0}', github.event.repository.default_branch) }}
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
        if: inputs.accept && env.MAY_ACCEPT == 'true'
        run: test -e "$GEMMCHECK_ACCEPTED_BASELINE" || python3 -m tox run -e baseline

      - name: Numerics, crosscheck and timings
        id: nightly
        timeout-minutes: 360 # the most that GitHub allows a step
        run: python3 -m tox run -e nightly -- -n auto ${SEED:+"--gemm-seed=$SEED"} 2>&1 | tee report/log.txt

      - name: Accept the timings
        if: ${{ !cancelled() && env.MAY_ACCEPT == 'true' && (inputs.accept || inputs.accept_case || (steps.nightly.outcome == 'success' && vars.GEMMCHECK_PIN_BASELINE != 'true')) }}
        env:
          CHOICE: ${{ inputs.accept_case && format('--case={0}', inputs.accept_case) || inputs.accept && '--force' || '' }}
        run: python3 -m tox run -q -e accept -- ${CHOICE:+"$CHOICE"} | tee report/accepted.txt

      - name: Summarise
        if: always()
        env:
          OUTCOME: ${{ steps.nightly.outcome }}
        run: |
          {
            echo "Numerics, crosscheck and timings together: **$OUTCOME**. The crosscheck's output is in log.txt."
            grep -hsE '^(crosscheck skipped|accepted|not accepted)' report/log.txt report/accepted.txt || true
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
