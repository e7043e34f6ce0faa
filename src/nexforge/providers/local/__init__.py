"""A model on this machine: fetched from the hub when the user asks, and served by llama.cpp while it is in use."""
