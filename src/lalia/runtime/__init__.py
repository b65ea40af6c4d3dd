"""Running a trained network: compiled to int8 on a CPU, or in PyTorch."""
