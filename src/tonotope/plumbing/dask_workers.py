"""The workers of a Dask cluster."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from typing import Any, TypeVar

from tonotope.errors import TonotopeError, require_extra
from tonotope.plumbing.store import code_digest

Result = TypeVar("Result")
_OTHER_VERSION = "lacks this version of Tonotope"
_log = logging.getLogger(__name__)


class DaskWorkers:
    def __init__(self, scheduler: str) -> None:
        require_extra("distributed", "cluster")
        from distributed import Client

        try:
            self._client = Client(scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise TonotopeError(f"no Dask scheduler answers at {scheduler} ({error})") from error
        self._scheduler = scheduler
        self._executor: Executor = self._client.get_executor(pure=False)
        if not self._client.nthreads():
            _log.info("waiting for Dask workers to join")

    def close(self) -> None:
        self._client.close()

    def thread_count(self) -> int:
        with self._explaining_loss():
            return int(sum(self._client.nthreads().values()))

    def submit(self, work: Callable[[], Result]) -> Future[Result]:
        """Each task checks its own worker, which may have joined late, since other code would give other results."""
        import cloudpickle

        # Nested, and given bytes, so that it runs even where Tonotope is missing.
        def run(pickled_work: bytes, wanted_digest: str) -> Any:
            from distributed import get_worker

            try:
                from tonotope.plumbing.store import code_digest
            except ImportError:
                is_same = False
            else:
                is_same = code_digest() == wanted_digest
            if not is_same:
                raise ImportError(get_worker().address, _OTHER_VERSION)
            return cloudpickle.loads(pickled_work)()

        with self._explaining_loss():
            return self._executor.submit(run, cloudpickle.dumps(work), code_digest())

    def result(self, future: Future[Result]) -> Result:
        from distributed import KilledWorker

        try:
            return future.result()
        except ImportError as error:
            if _OTHER_VERSION not in error.args:
                raise
            raise TonotopeError(f"the Dask worker {error.args[0]} {_OTHER_VERSION}; install the same there") from error
        except KilledWorker as error:
            raise TonotopeError("Dask workers keep dying on one task, perhaps for lack of memory") from error
        except CancelledError as error:
            raise self._lost() from error

    @contextmanager
    def _explaining_loss(self) -> Iterator[None]:
        try:
            yield
        except (CancelledError, OSError) as error:
            raise self._lost() from error
        except Exception as error:
            # A closed client raises errors of many kinds.
            if self._client.status == "running":
                raise
            raise self._lost() from error

    def _lost(self) -> TonotopeError:
        return TonotopeError(f"the Dask cluster at {self._scheduler} has closed; run this again to resume")
