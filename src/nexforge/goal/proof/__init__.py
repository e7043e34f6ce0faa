"""What makes a passing check mean something."""
