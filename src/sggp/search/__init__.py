"""The searches, the loop that runs them, and the choice of a formula."""
