"""Argument parsing and the Hydra entry points."""
