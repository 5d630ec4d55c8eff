"""Box losses, by name, for either detector family."""
