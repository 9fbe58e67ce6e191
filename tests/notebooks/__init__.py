"""A package, so that the browser and the server stop when these tests end."""
