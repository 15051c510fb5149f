"""The seven baseline methods of Shen and Wu's figure 8, one per module."""
