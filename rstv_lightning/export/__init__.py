"""Poses and models as files for other tools."""
