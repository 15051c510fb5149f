# The learned prior alone, with no decomposition
version: 2
method: unified
decomposition: {model: none}
finish: {propagate: false}
