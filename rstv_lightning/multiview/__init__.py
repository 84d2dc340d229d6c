"""Poses from several calibrated cameras: clocks, who is who, and triangulation."""
