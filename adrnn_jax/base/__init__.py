"""What `adrnn_jax`, `clrs_stack` and the harness all need. It imports nothing else of theirs."""
