"""Readers that turn a dataset into clips."""
