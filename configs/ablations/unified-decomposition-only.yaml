# The guided decomposition alone, with the prior not mixed back in
version: 2
method: unified
finish: {prior_share: 0}
