name: Tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-latest
    # .ci/run installs clang 22 and chromium from Debian.
    container: python:3.11-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          # One test lets the released version write a cache, so it needs the history.
          fetch-depth: 0
          persist-credentials: false

      - name: Trust the checkout, which another user owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"

      - run: .ci/run

      - name: The slow tests, which pull requests leave out
        if: github.event_name == 'push'
        run: ./dev pytest tests --slow -m slow
