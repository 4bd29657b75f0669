"""Real-time audio workloads: amplifier models in blocks, spectra and long convolutions."""
