"""`python -m benchmarks [NAME [ARGUMENT...]]` runs one benchmark, or all of them."""

import argparse
import sys
from importlib import import_module

BENCHMARKS = ("matmul", "low_precision", "models", "kernels", "tuner", "fused_numpy", "jax_programs", "scaling")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="With no name, run every benchmark.")
    parser.add_argument("name", nargs="?", choices=BENCHMARKS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the benchmark; try --help")
    given, status = parser.parse_args(), 0
    for name in [given.name] if given.name else BENCHMARKS:
        sys.argv = [f"{parser.prog} {name}", *given.arguments]
        status |= import_module(f"benchmarks.{name}").main() or 0
    return status


if __name__ == "__main__":
    sys.exit(main())
