"""The kernels, each with its own float and exact arithmetic, and their Gram matrices."""
