# The linters that are not Python's. ./run installs them into .tools/lint.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-22  # the compiler's own headers, which clang-tidy needs
  - clang-tools=22
  - biome=2.4
  - typescript=5.9
  - shellcheck=0.11
