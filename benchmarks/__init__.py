"""Measurements of compiled code against its peers. Run them with `python -m benchmarks`."""
