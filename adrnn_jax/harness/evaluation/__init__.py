"""Testing a model: a record for each example, and a summary of each set."""

from adrnn_jax.harness.evaluation.scoring import as_scored as as_scored
from adrnn_jax.harness.evaluation.scoring import score as score
from adrnn_jax.harness.evaluation.summaries import summarise as summarise
from adrnn_jax.harness.evaluation.summaries import table as table
