"""Stimulating and silencing."""

from __future__ import annotations

from itertools import count

from spiked import inputs
from spiked._arguments import real
from spiked.errors import InvalidError
from spiked.view._catalogue import Terms
from spiked.view._watched import Subject

PREFIX = "view: "  # a page removes only inputs with such a name, since it could not put another back
_STIMULI: dict[str, type[inputs.Input]] = {"Poisson": inputs.Poisson, "Drive": inputs.Drive}


def _change(subject: Subject, name: str, definition: inputs.Input | None, *python: str) -> None:
    with subject.runner.lock:  # a run that ended meanwhile would pass this step in the script
        subject.script.add(*python, at=subject.network.change({name: definition}).steps[0])


def _define(subject: Subject, terms: Terms, verb: str, kind: type[inputs.Input], *values: float) -> None:
    catalogue = subject.catalogue
    definition = kind(*(catalogue.select(terms), *values))
    taken = {entry.name for entry in subject.network.info().inputs}
    title = "".join(filter(str.isprintable, catalogue.title(terms)))[:50]
    names = (PREFIX + verb + title + f" ({k})" * (k > 1) for k in count(1))
    name = next(name for name in names if name not in taken)
    python = f"spiked.{kind.__name__}({', '.join(['neurons', *map(repr, values)])})"
    selecting = f"neurons = {catalogue.python(terms)}"
    _change(subject, name, definition, selecting, f"network.change({{{name!r}: {python}}})")


def stimulate(subject: Subject, terms: Terms, kind: str, amount: float) -> None:
    _define(subject, terms, "", _STIMULI[kind], real(amount, "the amount"))


def silence(subject: Subject, terms: Terms) -> None:
    if (model := subject.network._known.model).HasField("tick"):  # which has no Silence
        _define(subject, terms, "silence ", inputs.Drive, -100 * max(abs(model.tick.threshold), 1))
    else:
        _define(subject, terms, "silence ", inputs.Silence)


def remove(subject: Subject, name: str) -> None:
    if not str(name).startswith(PREFIX):
        raise InvalidError(f"the page removes only the inputs that it made, and not {name!r}")
    _change(subject, name, None, f"network.change({{{name!r}: None}})")
