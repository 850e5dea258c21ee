"""SLEEC: nearest neighbours in local embeddings of the labels."""
