"""The benchmark behind `make bench`. docs/performance.md has its method and its results."""
