---
name: CI

"on":
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: 17 4 * * 1

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  sanity:
    name: Sanity with ansible-core ${{ matrix.core }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        core: ["2.16", "2.17", "2.18", "2.19", "2.20", "2.21", "2.22"]
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install 'ansible-core~=${{ matrix.core }}.0'
      # What users get is checked, without the development tools. ansible-test needs a real path that ends in its name.
      - name: Install the collection
        run: |
          ansible-galaxy collection install . -p "$RUNNER_TEMP"
          cp --parents tests/config.yml "$RUNNER_TEMP/ansible_collections/keyfleet/valkey"
      - run: ansible-test sanity --docker --color
        working-directory: ${{ runner.temp }}/ansible_collections/keyfleet/valkey

  tests:
    name: ${{ matrix.command }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        command:
          - make lint modules
          - make molecule
          - make setup && .venv/bin/python -m tools.matrix
          - make cores
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          # The scenario released takes the latest release from the history.
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.9
            3.13
            3.11
      - run: sudo env "PATH=$PATH" sh -c '${{ matrix.command }}'

  platforms:
    name: site on ${{ matrix.image }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - image: rockylinux/rockylinux:9
          - image: rockylinux/rockylinux:10
          - image: ubuntu:26.04
          - image: ubuntu:24.04
            refusal: Ubuntu 24.04 has only Valkey 7.2
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: tools/try-platform.sh '${{ matrix.image }}' '${{ matrix.refusal }}'
