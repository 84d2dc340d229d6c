"""Skeletons, cameras, boxes and error measures. Lengths are mm; camera axes are x right, y down, z forward."""
