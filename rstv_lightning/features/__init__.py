"""Feature extractors. Each works in two steps: per frame, then per window."""
