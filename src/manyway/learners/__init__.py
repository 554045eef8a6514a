"""Pictures to features: specifications, weights, engines and caches."""
