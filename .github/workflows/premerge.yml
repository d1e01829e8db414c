name: Pre-merge gate

on:
  pull_request:
    paths: ["fixtures/configs/*.toml"]
  workflow_dispatch:
    inputs:
      repository:
        description: The PyTorch repository that has the pull request.
        default: pytorch/pytorch
      pull_request:
        description: Its number. Its changes under torch/_inductor are applied to the wheel.
        required: true
      packages:
        description: pip's arguments for a torch close to the pull request's base, and its Triton.
        default: torch==2.16.0 triton==3.9.0

permissions:
  contents: read

concurrency:
  group: premerge-${{ github.ref }}-${{ inputs.repository }}-${{ inputs.pull_request }}
  cancel-in-progress: true

jobs:
  gate:
    # A snapshot runs the pull request's code, so this stays on a hosted runner, without secrets.
    runs-on: ubuntu-latest
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        target: [gfx90a, gfx942, gfx950, gfx1250]
    env:
      TARGET: ${{ matrix.target }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false

      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      - name: Install
        env:
          PACKAGES: ${{ inputs.packages || 'torch==2.16.0 triton==3.9.0' }}
        run: |
          read -ra packages <<< "$PACKAGES"
          pip install --no-cache-dir "${packages[@]}"
          pip install --no-cache-dir .
          mkdir report

      - name: Gate the changed config lists
        if: github.event_name == 'pull_request'
        run: |
          status=0
          while IFS= read -r -d '' list; do
            gemmcheck gate "$list" --target "$TARGET" --safety-only --markdown "report/${list##*/}.md" || status=$?
          done < <(git diff -z --name-only --diff-filter=d HEAD^ HEAD -- 'fixtures/configs/*.toml')
          exit "$status"

      - name: Fetch the PyTorch pull request
        if: github.event_name == 'workflow_dispatch'
        env:
          GH_TOKEN: ${{ github.token }}
          REPOSITORY: ${{ inputs.repository }}
          NUMBER: ${{ inputs.pull_request }}
        run: gh pr diff "$NUMBER" --repo "$REPOSITORY" > report/change.diff

      - name: Gate the PyTorch pull request
        if: github.event_name == 'workflow_dispatch'
        run: |
          if ! grep -q '^diff --git a/torch/_inductor/' report/change.diff; then
            echo "::error::The pull request changes nothing under torch/_inductor."
            exit 2
          fi
          gemmcheck snapshot --target "$TARGET" -o report/main.json
          site=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
          git -C "$site" apply --verbose --include='torch/_inductor/*' "$PWD/report/change.diff"
          gemmcheck snapshot --target "$TARGET" -o report/change.json
          gemmcheck gate report/change.json --base report/main.json --target "$TARGET" --safety-only \
            --markdown report/gate.md

      - name: Summarise
        if: always()
        run: cat report/*.md >> "$GITHUB_STEP_SUMMARY" || echo "The gate left no report; see the log." >> "$GITHUB_STEP_SUMMARY"

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: gemmcheck-gate-${{ matrix.target }}-${{ github.run_attempt }}
          path: report
