import importlib
import pkgutil

import sidebet
from hypothesis import settings

# Hypothesis draws constants from the modules that have been imported. With all of them in, its examples do not depend
# on which tests the same process ran before.
for module in pkgutil.walk_packages(sidebet.__path__, "sidebet."):
    if module.name != "sidebet.__main__":
        importlib.import_module(module.name)

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")
