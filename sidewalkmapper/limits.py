"""Limits on what is accepted. Light to import, so that `--help` can show them."""

MAX_KM2 = 1500.0
COARSEST_M = 0.7
# A run has one UTM zone. Across this span, its scale is true to within 0.8%.
WIDEST_DEG = 8
# Training holds its scenes in memory, at 41 MB a km².
MAX_DATASET_KM2 = 50.0
SNAP_M, WIDEST_SNAP_M = 0.5, 5.0
