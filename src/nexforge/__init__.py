"""NexForge, a terminal coding agent. Its interface is `nf`. Public in Python: `__version__` and `nexforge.plugin`."""

__version__ = "0.1.0"
__all__ = ["__version__"]
