"""Places on the ground: CRSs, grids, areas and the windows that they are cut into."""
