"""Running a model: machine code, threads, caches and the reference engine."""
