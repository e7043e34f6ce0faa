"""The director and the developer: what each is told, and how its reply is read."""
