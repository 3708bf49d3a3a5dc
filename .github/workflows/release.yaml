# A tag such as v0.1.0 publishes the binaries, the image and the chart. The steps are in scripts/release.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: scripts/release/check-tag "$GITHUB_REF_NAME"
      - uses: mamba-org/setup-micromamba@v3
      # The tests unpack Debian's packages, and those of pods and of a full disk need namespaces of their own.
      - run: >-
          docker run --rm --privileged --volume "$PWD:/weir" --volume "$(command -v micromamba):/usr/local/bin/micromamba"
          --workdir /weir rust:1.95-bookworm bash -c "rustup component add clippy rustfmt && scripts/test && scripts/test --faults"

  binaries:
    needs: test
    strategy:
      matrix:
        include:
          - {name: linux-x86_64, runner: ubuntu-24.04, script: binary x86_64}
          - {name: linux-aarch64, runner: ubuntu-24.04, script: binary aarch64}
          - {name: macos-aarch64, runner: macos-26, script: macos-binary "$GITHUB_REF_NAME"}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: scripts/release/${{ matrix.script }}
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.name }}
          path: target/dist/*.tar.gz

  publish:
    needs: binaries
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
      - uses: actions/download-artifact@v8
        with:
          path: target/dist
          merge-multiple: true
      - run: scripts/release/image
      - run: scripts/release/publish "ghcr.io/$GITHUB_REPOSITORY"
        env:
          REGISTRY_USER: ${{ github.actor }}
          REGISTRY_PASSWORD: ${{ github.token }}
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes target/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
