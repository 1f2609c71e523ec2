import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side, and BLAS threads that outnumber the cores are very slow.
for variable in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

settings.register_profile(
    "rcx",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("rcx")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets; tests that use it skip without it."""
    if "RCX_DATA" not in os.environ:
        pytest.skip("RCX_DATA is not set")
    return Path(os.environ["RCX_DATA"]).resolve()
