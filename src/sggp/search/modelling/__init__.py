"""Formulas as statistical models: fitted, simplified, priced and spelled out."""
