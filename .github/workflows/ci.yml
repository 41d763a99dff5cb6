name: CI

on: [push, pull_request]

jobs:
  ci:
    runs-on: ubuntu-latest
    # A stock Debian 12: its GCC 12 lacks C23, so the scripts install clang-22 for the C code.
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y ca-certificates curl git bzip2 python3
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - name: Install nvcc
        run: |
          curl -fsSLO https://developer.download.nvidia.com/compute/cuda/repos/debian12/x86_64/cuda-keyring_1.1-1_all.deb
          dpkg -i cuda-keyring_1.1-1_all.deb && rm cuda-keyring_1.1-1_all.deb
          apt-get update
          apt-get install -y cuda-nvcc-13-0 cuda-cudart-dev-13-0 cuda-nvtx-13-0 libcurand-dev-13-0
          echo /usr/local/cuda/bin >> "$GITHUB_PATH"
      - run: git config --global --add safe.directory "$PWD" && .ci/run
