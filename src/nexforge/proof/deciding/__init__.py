"""The runs that come last, when all else passes."""
