"""Finding people who are not yet followed."""
