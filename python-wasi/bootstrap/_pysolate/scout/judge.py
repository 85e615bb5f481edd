"""Decides, once the whole program has been read, which code can be skipped without making the rest a guess."""

from collections import Counter

from _pysolate.scout.facts import COMPUTING_FUNCTIONS, Facts
from _pysolate.scout.flow import Verdict

# Functions are proven to only compute through this many levels of calls to later ones.
ROUNDS = 4


class Judge:
    def __init__(
        self, tools: dict[str, int], bindings: Counter[str], displays: Counter[str], functions: list[tuple[str, Facts]]
    ) -> None:
        """`bindings` counts each name's bindings in the program, and `displays` those to a new container."""
        # The tools that each name leads to. A namespace leads to all of its own.
        self.tools = {name: {tool} for name, tool in tools.items()}
        for name, tool in tools.items():
            self.tools.setdefault(name.partition(".")[0], set()).add(tool)
        # The functions that only compute and call tools, with those tools. A tool is such a function.
        self.asking = {name: {tool} for name, tool in tools.items() if name.partition(".")[0] not in bindings}
        self.anywhere = {tool for _, facts in functions for tool in self._named_tools(facts)}
        self.calm: list[str] = []
        self.safe = {*(COMPUTING_FUNCTIONS - self.tools.keys() - bindings.keys()), *self.asking}

        def keeps_to_itself(facts: Facts) -> bool:
            own = {name for name in facts.binds if bindings[name] == displays[name]}
            return (
                facts.changes <= own and facts.augments <= facts.binds - facts.parameters and facts.exits <= {"return"}
            )

        unproven = [(name, facts) for name, facts in functions if bindings[name] == 1 and keeps_to_itself(facts)]
        for _ in range(ROUNDS):
            for name, facts in unproven:
                if name not in self.safe and facts.only_computes(self.safe):
                    self.asking[name] = self._tools_of(facts)
                    self.safe.add(name)
                    self.calm += [] if self.asking[name] else [name]

    def _named_tools(self, facts: Facts) -> set[int]:
        return {tool for name in facts.named() & self.tools.keys() for tool in self.tools[name]}

    def _tools_of(self, facts: Facts) -> set[int]:
        return self._named_tools(facts).union(*(self.asking[name] for name in facts.named() & self.asking.keys()))

    def verdict(self, facts: Facts, otherwise_harmless: bool) -> Verdict:
        known = facts.only_computes(self.safe)
        unfollowed = facts.opaque or not facts.calls <= self.safe
        tools = self._tools_of(facts) | (self.anywhere if unfollowed else set())
        return known and otherwise_harmless and not facts.exits, tuple(tools)
