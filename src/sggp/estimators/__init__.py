"""What users fit: the scikit-learn estimator, and a given formula's constants."""
