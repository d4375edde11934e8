"""Differential testing: random valid programs, run compiled, by the interpreter and by NumPy."""
