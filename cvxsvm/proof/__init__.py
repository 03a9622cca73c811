"""Only here so that models pickled by version 0.1 open."""
