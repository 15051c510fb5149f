# Region contrast (Cheng et al. 2011)
version: 2
method: rc
implementation: classic.region_contrast
