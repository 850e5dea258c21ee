"""Speed, memory and accuracy beside the peers. Run `python -m benchmarks` on an otherwise idle machine."""
