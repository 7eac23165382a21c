# The linters that are not Python's. ./run installs them into .tools/lint.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22
  - shellcheck=0.11
