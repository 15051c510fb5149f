# Context-aware saliency (Goferman, Zelnik-Manor and Tal 2010)
version: 2
method: ca
implementation: classic.context_aware
