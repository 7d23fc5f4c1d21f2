"""Limits on what is accepted. Light to import, so that `--help` can show them."""

MAX_KM2 = 1500.0
COARSEST_M = 0.5
# A run has one UTM zone. Across this span, its scale is true to within 0.8%.
WIDEST_DEG = 8
