"""Times Sluice beside other frameworks and compilers. Start it with bench/run."""
