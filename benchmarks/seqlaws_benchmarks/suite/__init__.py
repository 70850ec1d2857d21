"""The asv benchmarks. Workloads are imported relatively, so every commit is timed on the same."""
