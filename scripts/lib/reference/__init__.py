"""Generates docs/reference. Each module fills the @NAME@ lines of the template with its name."""
