"""Households and relations: what ties the finished clusters to each other."""
