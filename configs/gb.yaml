# Graph-based visual saliency (Harel, Koch and Perona 2006)
version: 2
method: gb
implementation: classic.graph_based
