"""What `net` and `net-large` are made of. All of it needs the extra `train`."""
