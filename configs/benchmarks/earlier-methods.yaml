# Shen and Wu's figures 8 and 9. Run it on MSRA-1000.
version: 2
benchmark:
  methods: [it, mz, ig, sr, gb, ca, rc, ulr]
  photos: true
evaluate:
  measures: [max_f, max_f_of_means]
  baselines: false
