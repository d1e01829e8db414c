"""Problems for the suites: operand layouts, cases that are designed, and cases that are generated."""
