// Triton's wheel lacks this header. CK-Tile includes it, and takes no name from it.
#pragma once
