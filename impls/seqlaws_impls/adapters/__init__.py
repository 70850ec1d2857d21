"""Other libraries in the shape of the protocol. Adapters translate and never repair a result."""
