# Trino's Java. ./run installs it into .tools/java25.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=25
