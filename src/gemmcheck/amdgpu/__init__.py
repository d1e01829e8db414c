"""AMD MI architectures, their assembly text, and the resources that a kernel takes on them."""
