"""The experiments of the two papers, as commands that can be stopped and resumed."""
