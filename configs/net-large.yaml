# DINOv2-small and a decoder: the most accurate
version: 2
method: net-large
implementation: neural.model
# A method reads only the sections that its preset lists. These keep their defaults.
network: {}
train_net: {}
