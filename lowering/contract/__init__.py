"""Templates for convolutions, matrix products and windows."""
