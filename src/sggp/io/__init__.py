"""Tables and files as plain data."""
