"""The figures of a fit, one module for each. `plotting.registry` lists them."""
