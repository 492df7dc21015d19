"""What stands behind the public API: plugins, reading and writing, the pipeline, and `Model`."""
