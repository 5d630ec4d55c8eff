"""Benchmarks. Each runs its contenders side by side, and reports ratios with their spread."""
