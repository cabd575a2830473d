"""The one way from a user's files to the sets that a run trains, validates and tests on."""
