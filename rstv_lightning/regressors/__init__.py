"""Regressors from a window's descriptor to its central pose."""
