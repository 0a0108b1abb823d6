"""Measurements beside the peers. Run each as `python -m benchmarks.NAME`; docs/benchmarks.md has the method."""
