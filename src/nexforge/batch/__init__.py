"""Many goals from one file, each in a clone of its own, on this machine or on a Dask cluster."""
