"""Readers and writers of the files in a result directory."""
