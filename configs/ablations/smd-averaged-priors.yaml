# The control for smd-cbsp: the three priors averaged, with no contour prior
version: 2
method: smd-cbsp
priors:
  contour: {share: 0}
