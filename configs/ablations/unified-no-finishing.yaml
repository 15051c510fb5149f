# No edge refinement and no contrast stretch
version: 2
method: unified
edges: {follow: false, contrast: 1}
