"""Readers for published benchmarks, in the layouts that their archives unpack to."""
