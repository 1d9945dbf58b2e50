"""Learning from data: investigate, infer a spec, train, tune, evaluate."""
