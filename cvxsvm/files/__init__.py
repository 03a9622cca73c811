"""Readers and writers: data sets, certificates and other programs' models."""
