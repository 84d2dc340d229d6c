"""Batches of crops and of whole scenes, made on the training device."""
