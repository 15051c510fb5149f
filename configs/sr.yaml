# Spectral residual (Hou and Zhang 2007)
version: 2
method: sr
implementation: classic.spectral_residual
