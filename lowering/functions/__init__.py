"""Mathematical functions of float32 and float64 vectors, with no library behind them."""
