"""The default rates behind ``known`` and the shortlist."""

FALSE_REJECT = 0.05
COVERAGE = 0.9
