# For a tag vVERSION, publishes the image ghcr.io/OWNER/klamm:VERSION and the chart
# oci://ghcr.io/OWNER/charts/klamm.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  names:
    runs-on: ubuntu-24.04
    outputs:
      registry: ${{ steps.names.outputs.registry }}
      version: ${{ steps.names.outputs.version }}
    steps:
      - uses: actions/checkout@v4
      - id: names
        name: Check that the tag is the version of the crates and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/klamm/Chart.yaml
          grep -Fx "appVersion: $version" charts/klamm/Chart.yaml
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "registry=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_OUTPUT"

  test:
    needs: names
    uses: ./.github/workflows/test.yaml

  # Each on a machine of its own kind, since an emulated build takes hours.
  image:
    needs: [names, test]
    strategy:
      matrix:
        include:
          - { architecture: amd64, runner: ubuntu-24.04 }
          - { architecture: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.names.outputs.registry }}/klamm:${{ needs.names.outputs.version }}-${{ matrix.architecture }}
      TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - run: docker build --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" --tag "$IMAGE" .
      - name: Check that it runs, and is under 60 MB
        run: |
          docker run --rm "$IMAGE" --version
          docker run --rm --entrypoint klamm-operator "$IMAGE" --version
          test "$(docker image inspect --format '{{.Size}}' "$IMAGE")" -lt 60000000
      - run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE"

  publish:
    needs: [names, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ${{ needs.names.outputs.registry }}
      VERSION: ${{ needs.names.outputs.version }}
      TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
      - name: Publish one image for both architectures
        run: |
          image=$REGISTRY/klamm:$VERSION
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Publish the chart, with that image as its default
        run: |
          sed -i "s|^  repository: klamm$|  repository: $REGISTRY/klamm|" charts/klamm/values.yaml
          helm package charts/klamm
          helm template klamm "klamm-$VERSION.tgz" | grep -F "$REGISTRY/klamm:$VERSION"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm push "klamm-$VERSION.tgz" "oci://$REGISTRY/charts"
