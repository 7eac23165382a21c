# What ./run package needs. It installs them into .tools/package.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build=0.63
  - patchelf
