"""Finding, decoding and augmenting pictures."""
