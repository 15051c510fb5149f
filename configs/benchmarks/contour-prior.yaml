# Bhandari and Ghimire's figures 8 and 9 and table 1, with a control. Run it on iCoSeg and PASCAL-S.
version: 2
benchmark:
  methods: [smd-cbsp, ../ablations/smd-averaged-priors.yaml, smd]
evaluate:
  measures: [max_f, ssim]
  baselines: false
