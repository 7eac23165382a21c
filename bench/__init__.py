"""Tarn's benchmarks. docs/benchmarks.md gives their method."""
