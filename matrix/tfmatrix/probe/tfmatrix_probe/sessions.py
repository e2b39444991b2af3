"""The weights in a TensorFlow 1 session, from when they are initialised until it closes or initialises them again."""

import weakref
import zlib
from typing import Any, Dict, List, Optional

from tfmatrix_probe import compared, events, frames, graphs, one_shot, steps, weights

harmless = events.harmless("Session.run")


class Run:
    """One life of a session's weights. Each trial of a search is a run of its own."""

    def __init__(self, session: Any) -> None:
        self.id = events.new_id()
        self._session = weakref.ref(session)
        self._loops: Dict[str, weights.Watched] = {}
        self.training_calls: Dict[frames.Site, Any] = {}
        """For each line that trains: what it last fetched, and what was made of that."""
        self._initial: Optional[List[int]] = None
        self._has_ended = False
        steps.final_checks.append(self.end)

    def loop(self, name: str, updating: List[str]) -> weights.Watched:
        if name not in self._loops:
            self._loops[name] = self._begin_loop(updating)
        return self._loops[name]

    def _begin_loop(self, updating: List[str]) -> weights.Watched:
        session: Any = self._session()
        graph = graphs.of(session.graph)
        updates = []
        for name in updating:
            updates += graph.effects[name].updates
        learning, others = graphs.trained_variables(session.graph, updates)
        stream = steps.stream("session", next(events.serial), model=self.id)
        if learning:
            stream.tell("applied")
        if len(learning) == 1 and others and not graph.losses:
            stream.tell("tunes_input")
        if len(graph.losses) == 1:
            loss = session.graph.get_tensor_by_name(graph.losses[0])
            if graphs.is_cross_entropy(loss):
                stream.tell("cross_entropy")
        compared.trained(stream.id, learning)
        watched = weights.Watched(stream, lambda: self._weights(learning, others))
        watched.look()
        one_shot.check()
        return watched

    def _weights(self, learning: List[Any], others: List[Any]) -> Optional[List[weights.Weight]]:
        if self._has_ended:
            return None
        return weights.in_session(self._session(), learning, others)

    def _digests(self) -> List[int]:
        session = self._session()
        if not session:
            return []
        variables = session.graph.get_collection("trainable_variables")
        current = self._weights(variables, [])
        if current is None:
            return []
        return [zlib.crc32(weight.value.tobytes()) for weight in current]

    def note_initial_weights(self) -> None:
        session: Any = self._session()
        if graphs.of(session.graph).losses:
            self._initial = self._digests()

    @harmless
    def end(self) -> None:
        for watched in self._loops.values():
            watched.look()
        has_trained = any(watched.stream.count for watched in self._loops.values())
        if self._initial and not has_trained and self._digests() == self._initial:
            events.emit("untouched")
        self._has_ended = True


_runs: "weakref.WeakKeyDictionary[Any, Run]" = weakref.WeakKeyDictionary()


def run_of(session: Any) -> Run:
    if session not in _runs:
        _runs[session] = Run(session)
    return _runs[session]


@harmless
def end_run(session: Any) -> None:
    if session in _runs:
        _runs.pop(session).end()
