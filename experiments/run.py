"""Train and test one config: `python experiments/run.py --config=configs/locrnn_pf.py`."""

import sys

from adrnn_jax.harness.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
