"""Mathematical functions of float32 and float64 vectors, made of instructions that every CPU has."""
