"""Membership probabilities from positions and kinematics, before any isochrone is fitted."""
