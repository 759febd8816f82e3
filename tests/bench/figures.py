"""Measured figures, their targets, and the table that shows them."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Figure:
    """The limit is `at_most` or `at_least`, and `aim` lies beyond it. Both are for an H100 and real data."""

    what: str
    value: float
    unit: str = ""
    at_most: float | None = None
    at_least: float | None = None
    aim: float | None = None
    note: str = ""

    def target(self):
        if self.at_most is None and self.at_least is None:
            return ""
        limit = f">= {self.at_least:,g}" if self.at_most is None else f"<= {self.at_most:,g}"
        return limit if self.aim is None else f"{limit} ({self.aim:,g})"

    def verdict(self):
        if not self.target():
            return ""
        sign, limit = (-1, self.at_least) if self.at_most is None else (1, self.at_most)
        if not sign * self.value <= sign * limit:
            return "MISSED"
        return "aim met" if self.aim is not None and sign * self.value <= sign * self.aim else "met"


class Table:
    """Prints each row as it is measured, so an interrupted run still tells something."""

    def __init__(self, setting, judged):
        self.judged = judged
        self.record = {**setting, "figures": [], "skipped": {}, "failed": {}, "benchmark_seconds": {}}
        for key, value in setting.items():
            print(f"{key}: {value}")
        if not judged:
            print("Targets are for a GPU and the reference data, so none is judged here.")
        self._row("\nfigure", "value", "", "target (aim)", "", "")

    @staticmethod
    def _row(what, value, unit, target, verdict, note):
        print(f"{what:58} {value:>9} {unit:12} {target:20} {verdict:8} {note}".rstrip(), flush=True)

    def add(self, benchmark, figure):
        verdict = figure.verdict() if self.judged else ""
        digits = 6 if verdict == "MISSED" else 3  # a near miss must not round to its target
        value = f"{figure.value:,.0f}" if abs(figure.value) >= 100 else f"{figure.value:.{digits}g}"
        self._row(figure.what, value, figure.unit, figure.target(), verdict, figure.note)
        given = {key: value for key, value in asdict(figure).items() if value not in (None, "")}
        self.record["figures"].append({"benchmark": benchmark, **given, "verdict": verdict or None})

    def note(self, outcome, benchmark, reason):
        print(f"{benchmark}: {outcome}: {reason}", flush=True)
        self.record[outcome][benchmark] = reason
