"""An abstract class under the name that it had until Python 3.9."""

from parts import FIXED

if FIXED:
    from collections.abc import Mapping
else:
    from collections import Mapping

print(Mapping)
