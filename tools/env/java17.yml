# Spark's Java, and Maven to fetch jars. ./run installs them into .tools/java17.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=17
  - maven=3
