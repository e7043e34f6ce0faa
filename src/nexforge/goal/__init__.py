"""The goal loop. From outside it is reached only through `service.py`. `docs/architecture.md` shows the way inside."""
