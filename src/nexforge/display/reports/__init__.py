"""The reports, one module each. A report is built once, as the blocks of `display/blocks.py`, for every face."""
