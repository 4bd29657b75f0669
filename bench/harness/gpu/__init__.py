"""Times Sluice on a GPU beside its peers. Start it with bench/gpu."""
