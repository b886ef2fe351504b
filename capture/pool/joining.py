"""Connects to a user's Ray cluster, with their settings and their token."""

import contextlib
import logging
from collections.abc import Iterator

from ...engine_bridge.errors import InputError
from .local_ray import ray_kept_in_its_place


@contextlib.contextmanager
def joined_cluster(address: str) -> Iterator[None]:
    import ray
    from ray.exceptions import RayError

    if ray.is_initialized():
        yield
        return
    with ray_kept_in_its_place(), contextlib.ExitStack() as cleanup:
        cleanup.callback(ray.shutdown)
        try:
            ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
        except (OSError, RuntimeError, ValueError, RayError) as error:
            raise InputError(
                f"Cannot join the Ray cluster at {address}: {str(error).rstrip('. ')}. Run this on one of the "
                "cluster's nodes, with the cluster's versions of Python and Ray and its token."
            ) from None
        yield
