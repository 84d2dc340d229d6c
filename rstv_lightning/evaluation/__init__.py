"""Scoring a model on labelled clips."""
