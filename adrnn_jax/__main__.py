import sys

from adrnn_jax.harness.cli import main

sys.exit(main())
