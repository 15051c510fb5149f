# Shen and Wu's figure 7, with two controls. Run it on MSRA-1000.
version: 2
benchmark:
  methods:
    - ../ablations/ulr-1-sparse-coding.yaml
    - ../ablations/ulr-2-uniform-sampling.yaml
    - ../ablations/ulr-3-segmentation.yaml
    - ../ablations/ulr-4-transform.yaml
    - ulr
    - ../ablations/ulr-no-low-rank.yaml
    - ../ablations/ulr-no-low-rank-tuned-transform.yaml
evaluate:
  measures: [max_f, max_f_of_means]
  baselines: false
