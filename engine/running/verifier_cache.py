"""The verifiers that a Pipeline keeps, so that a further proof of the same sizes needs no planning."""

import threading
from collections import OrderedDict
from collections.abc import Mapping

from ..devices.catalog import Selection
from ..planning.allowance import MemoryLimit
from ..types.dtypes import Bytes
from ..types.tensor import Tensor
from .instances import Instance
from .verifier import Verifier

_MOST_VERIFIERS = 8
_SMALL_BYTES = 32 << 20
# So many steps take about a second to plan.
_MANY_STEPS = 4000


class VerifierCache:
    """The latest few that are small. A large one stays until the next, if it has a circuit to parse or many steps."""

    def __init__(self) -> None:
        self._verifiers: OrderedDict[object, Verifier] = OrderedDict()
        self._lock = threading.Lock()

    def serving(
        self, instance: Instance, selection: Selection, limit: MemoryLimit, proof: Bytes, public: Mapping[str, Tensor]
    ) -> Verifier:
        key = (instance.graph_key, selection.key, limit)
        with self._lock:
            verifier = self._verifiers.pop(key, None)
        if not verifier or not verifier.has_room_for(public):
            verifier = Verifier(instance, selection, limit, proof, public)
        if verifier.peak_bytes <= _SMALL_BYTES or instance.circuits or verifier.step_count >= _MANY_STEPS:
            self._keep(key, verifier)
        return verifier

    def _keep(self, key: object, verifier: Verifier) -> None:
        with self._lock:
            for large in [other for other, kept in self._verifiers.items() if kept.peak_bytes > _SMALL_BYTES]:
                del self._verifiers[large]
            self._verifiers[key] = verifier
            if len(self._verifiers) > _MOST_VERIFIERS:
                self._verifiers.popitem(last=False)

    def clear(self) -> None:
        with self._lock:
            self._verifiers.clear()
