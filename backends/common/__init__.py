"""What several backends share: headers for `cpu` and `cupy`, and constants for the GPU backends."""
