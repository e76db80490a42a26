"""A graph whose nodes come with what other records tell of them: that a file has moved, or a job has ended."""

from provtrace.graph.jobs import closed_by_jobs
from provtrace.graph.moves import moves_in, relocated
from provtrace.graph.view import CachedGraph
from provtrace.schema.nodes import Activity, Entity, Node


class AmendedGraph(CachedGraph):
    def _amended(self, nodes: list[Node]) -> list[Node]:
        amended: dict[str, Node] = {}
        if running := [node for node in nodes if type(node) is Activity and node.status == "running"]:
            amended |= closed_by_jobs(self, running)
        files = [node for node in nodes if type(node) is Entity and "uri" in node.values]
        if files and (moves := moves_in(self)):
            amended |= {file.uid: relocated(file, moves) for file in files}
        return [amended.get(node.uid, node) for node in nodes] if amended else nodes
