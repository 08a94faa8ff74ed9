"""The compiled loops: tree storage, sampling, variation, evaluation and constant fitting."""
