"""The components of colour-magnitude and colour-colour diagrams."""
