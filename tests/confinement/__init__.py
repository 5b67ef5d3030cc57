"""The hostile plugin against each layer of the jail."""
