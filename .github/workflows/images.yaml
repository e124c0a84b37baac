name: Images

on:
  push:
    tags: ["v*"]

permissions:
  contents: read
  packages: write

env:
  PROGRAMS: cloud-controller-manager cloud-node-manager

jobs:
  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the chart asks for this tag
        run: 'grep -Fx "appVersion: $GITHUB_REF_NAME" manifests/helm/cloud-provider-azure/Chart.yaml'
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build, try and push
        env:
          ARCH: ${{ matrix.arch }}
        run: |
          for program in $PROGRAMS; do
            image=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/azure-$program:$GITHUB_REF_NAME-$ARCH
            docker build --target "$program" --tag "$image" .
            test "$(docker run --rm "$image" --version)" = "$program $GITHUB_REF_NAME"
            test "$(docker image inspect --format '{{.Size}}' "$image")" -lt 25000000
            docker push "$image"
          done

  join:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Publish one tag for both processors
        run: |
          for program in $PROGRAMS; do
            image=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/azure-$program:$GITHUB_REF_NAME
            docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          done
