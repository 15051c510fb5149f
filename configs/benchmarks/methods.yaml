# The main table of docs/results.md. Run it on MSRA-1000, iCoSeg and PASCAL-S.
version: 2
benchmark:
  methods: [ulr, ulr-tuned, smd, smd-tuned, smd-cbsp, unified, net, net-large]
evaluate:
  measures: [max_f, adaptive_f, weighted_f, mae, s_measure, ssim]
