"""Makes the weights of the built-in model. See README.md here."""
