"""Losses, model families and their aggregation: arrays in, arrays out."""
