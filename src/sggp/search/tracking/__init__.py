"""Keeps a formula current on a stream of batches. The state is plain data, and learning a batch gives a new one."""
