"""The one task of `adrnn_jax`: a source of examples, a stem, a cell under its rule, and a head."""
