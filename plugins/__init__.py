"""Front ends that use only what an outside plugin may use."""
