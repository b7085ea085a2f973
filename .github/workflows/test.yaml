name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # The fault and Kubernetes suites need root on Debian, with namespaces, loop devices and cgroups.
    container:
      image: rust:1.95-bookworm
      options: --privileged --cgroupns=host --init
      volumes:
        - /dev:/dev
        - /lib/modules:/lib/modules:ro
        - /var/lib/kube-lab
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade tests build the previous release from its commit.
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: tests/clients/go/go.mod
          cache: false
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory '*'
      - run: .ci/run
