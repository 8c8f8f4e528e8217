"""The declaration of an operator, and what is worked out from it."""
