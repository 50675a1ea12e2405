name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: names
        run: |
          version=$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::Cargo.toml says $version, so the tag must be v$version"
            exit 1
          fi
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  # Each architecture builds on a runner of its own kind, as emulation is too slow for the AWS SDK.
  # That takes 9 GB of memory: a public repository's Linux runners have it, and the macOS runners do not.
  linux:
    needs: [check, names]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
      IMAGE: ${{ needs.names.outputs.image }}:${{ needs.names.outputs.version }}-${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Build the image, and take the binary from it
        run: |
          docker build --tag "$IMAGE" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm --read-only "$IMAGE" --version
          docker cp "$(docker create "$IMAGE"):/efs-operator" .
          tar -czf "efs-operator-linux-$ARCH.tar.gz" efs-operator LICENSE
      - name: Push the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$IMAGE"
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: "*.tar.gz"

  publish:
    needs: [names, linux]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
      IMAGE: ${{ needs.names.outputs.image }}
      VERSION: ${{ needs.names.outputs.version }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the two images under one tag
        run: |
          docker login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
      - name: Push the chart, with that image as its default
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' charts/efs-operator/values.yaml
          helm package charts/efs-operator --destination dist
          helm registry login "${IMAGE%%/*}" --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/efs-operator-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Publish the binaries and the chart
        working-directory: dist
        run: |
          sha256sum efs-operator-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
