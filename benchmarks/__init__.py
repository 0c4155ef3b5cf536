"""Speed against peers, measured in one run. `make bench` runs every module named `bench_*`."""
