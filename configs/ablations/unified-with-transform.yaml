# With Shen and Wu's learned transform
version: 2
method: unified
decomposition: {transform: shipped-tuned}
