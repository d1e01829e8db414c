"""The generated code for each address space. Data passes through a buffer that has each lane's bytes in turn."""
