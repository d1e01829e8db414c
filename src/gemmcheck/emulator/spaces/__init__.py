"""The generated code for each address space. Data passes through a buffer with each lane's bytes in turn."""
