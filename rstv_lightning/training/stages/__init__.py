"""How each part of a model is fitted."""
