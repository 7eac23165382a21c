# What tests and benchmarks run on. ./run installs it, and requirements.txt, into .tools/test.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - minio-server=2025.01.20.14.49.07
  - postgresql=18
  - wrk=4.2
  - time=1.9
