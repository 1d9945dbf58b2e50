"""Addresses and their parts: streets, cities, states, postcodes and countries."""
