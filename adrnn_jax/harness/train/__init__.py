"""The one trainer: its batches, its compiled update, and the tests that end a run."""
