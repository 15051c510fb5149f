# A small network: less accurate than net-large, and eight times as fast
version: 2
method: net
implementation: neural.model
# A method reads only the sections that its preset lists. These keep their defaults.
network: {}
train_net: {}
