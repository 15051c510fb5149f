"""Train the edge refiner. Only `network` and `objective` import torch."""
