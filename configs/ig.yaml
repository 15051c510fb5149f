# Frequency-tuned (Achanta et al. 2009)
version: 2
method: ig
implementation: classic.frequency_tuned
