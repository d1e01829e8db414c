"""mm and addmm are right in every dtype, layout and size. ../conformance.py says what that takes."""

from conformance import conformance_of

TestEveryCandidate = conformance_of("mm", "addmm")
