"""Times layers from recent papers beside their peers. Start it with bench/papers."""
