# What the emulators of Azure's and Google's storage need. ./run installs it, and them, into
# .tools/emulators.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - nodejs=22
  - go-nocgo=1.26
