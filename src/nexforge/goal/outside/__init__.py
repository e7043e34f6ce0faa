"""Another program as the developer."""
