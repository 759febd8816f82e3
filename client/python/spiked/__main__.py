"""`python -m spiked`: import a connectome, fetch one, watch a network, or check the installation."""

import argparse
import json
import re
import signal
import sys
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from spiked import Network, NotFoundError, Server, SpikedError, _doctor, connect, fetching

_IMPORT_EXAMPLES = """examples:
  python -m spiked import connections.csv.gz --neurons classification.csv.gz neurons.csv.gz \\
      --threshold 5 --name flywire
  python -m spiked import Connectivity_783.parquet --neurons Completeness_783.csv --dry-run
"""


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} has no '='")
    return name, value


def _signs(text: str) -> list[tuple[str, int]]:
    pairs = [_pair(part) for part in text.split(",")]
    if any(sign not in ("1", "+1", "0", "-1") for _, sign in pairs):
        raise argparse.ArgumentTypeError(f"in {text!r}, a sign must be 1, -1 or 0")
    return [(name, int(sign)) for name, sign in pairs]


def _add_import(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("edges", metavar="EDGES", help="a list of edges or a matrix; FILE#NAME is one sheet or member")
    add("--neurons", metavar="TABLE", nargs="+", action="extend", default=[], help="neuron tables")
    add("--name", help="of the graph on the daemon (default: from the name of EDGES)")
    add("--server", metavar="ADDRESS", help="the daemon (default: as for spiked.connect)")
    add("--replace", action="store_true", help="replace another graph of that name")
    add("--dry-run", action="store_true", help="read and report, without a daemon")
    add("--json", action="store_true", help="print one JSON object")

    add = parser.add_argument_group("what to keep").add_argument
    add("--threshold", metavar="N", type=int, default=1, help="least synapses of a pair (default: 1)")
    add(
        "--signs",
        metavar="NAME=SIGN",
        type=_signs,
        action="extend",
        help="change the transmitter rule, as in glutamate=1,dopamine=0",
    )
    add("--unsigned", action="store_true", help="every edge excites, whatever the tables say")
    add("--electrical", choices=["drop", "only", "sum"], default="drop", help="(default: drop)")
    add("--listed-only", action="store_true", help="only the neurons of the first table")
    add(
        "--where",
        metavar="COLUMN=VALUE",
        type=_pair,
        action="append",
        default=[],
        help="only neurons with this annotation; may be repeated",
    )
    add("--keep-order", action="store_true", help="the first table fixes the neurons' order")

    add = parser.add_argument_group("unusual files").add_argument
    add("--source", metavar="COLUMN", help="presynaptic neurons")
    add("--target", metavar="COLUMN", help="postsynaptic neurons")
    add("--count", metavar="COLUMN", help="synapse counts")
    add("--count-rows", action="store_true", help="each row is one synapse")
    add("--sign", metavar="COLUMN", help="1 and -1, in the edges or a neuron table")
    add("--transmitter", metavar="COLUMN", help="in the edges or a neuron table")
    add("--id-column", metavar="COLUMN", help="ids in the neuron tables")
    add("--id-kind", choices=["integers", "names"], help="take ids so, even if they look damaged")
    add("--matrix-rows", choices=["sources", "targets"], help="(default: sources, or as its titles say)")
    add("--letter-case", choices=["merge", "keep"], help="annotations that differ only in letter case")
    add("--encoding", default="utf-8", help="of text files (default: utf-8)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m spiked", description="Bring a connectome to spiked, or watch it run."
    )
    verbs = parser.add_subparsers(dest="verb", required=True)
    about = "read a connectome's files and upload the graph to a daemon"
    layout = argparse.RawDescriptionHelpFormatter
    _add_import(
        verbs.add_parser(
            "import", help=about, description=about, epilog=_IMPORT_EXAMPLES, formatter_class=layout
        )
    )
    about = "download, verify and cache the FlyWire v783 files of Shiu et al. 2024"
    add = verbs.add_parser("fetch", help=about, description=about).add_argument
    add("--folder", help="where to keep them (default: the user's cache)")
    add("--url", help="a mirror that has both files")
    add("--json", action="store_true", help="print one JSON object")
    about = "serve a page that shows a network's activity, and steers it"
    add = verbs.add_parser("view", help=about, description=about).add_argument
    add("network", metavar="NETWORK", nargs="?", help="its name or id (default: the only one)")
    add("--owner", default="", help="of a network that was shared with you")
    add("--server", metavar="ADDRESS", help="the daemon (default: as for spiked.connect)")
    add("--positions", metavar="TABLE", help="neurons' x, y and z, or Codex's coordinates")
    add("--port", type=int, default=0, help="on this machine's loopback (default: any that is free)")
    add("--no-browser", action="store_true", help="only print the address")
    about = "say which daemons this client would use, and which back end and why"
    verbs.add_parser("doctor", help=about, description=about)
    return parser


def _plain(text: object) -> str:
    """File names and cells must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def _import(options: dict[str, Any]) -> None:
    from spiked.importing import DataWarning, read_connectome

    name, address, replace, dry_run, as_json = (
        options.pop(key) for key in ("name", "server", "replace", "dry_run", "json")
    )
    where: dict[str, list[str]] = {}
    for column, value in options.pop("where"):
        where.setdefault(column, []).append(value)
    signs = options.pop("signs")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # they are printed below
        connectome = read_connectome(**options, where=where, signs=signs and dict(signs))
    for note in connectome.notes:
        print(f"note: {_plain(note)}", file=sys.stderr)

    summary = connectome.summary()
    if not dry_run:
        stem = Path(options["edges"]).name.partition(".")[0]
        summary["name"] = name or re.sub(r"[^A-Za-z0-9_-]+", "-", stem).strip("-") or "connectome"
        with connect(address) as server:
            connectome.upload(server, summary["name"], replace=replace)
    if as_json:
        print(json.dumps(summary))
        return
    print(f"neurons      {summary['neurons']:,}")
    print(f"edges        {summary['edges']:,} ({summary['inhibitory_edges']:,} inhibitory)")
    print(f"synapses     {summary['synapses']:,}")
    print(f"signs        {_plain(connectome.metadata['sign_rule'])}")
    print(f"annotations  {_plain(', '.join(summary['annotations'])) or 'none'}")
    if not dry_run:
        print(f"Uploaded. In Python: spiked.connect().graph({summary['name']!r})")


def _fetch(options: dict[str, Any]) -> None:
    files = fetching.fetch(options["folder"], url=options["url"], progress=sys.stderr.isatty())
    print(fetching.CREDIT, file=sys.stderr)
    if options["json"]:
        print(json.dumps({role: str(path) for role, path in files._asdict().items()}))
    else:
        print(*map(_plain, files), sep="\n")


def _network(server: Server, key: str | None, owner: str) -> Network:
    networks = [network for network in server.networks() if owner in ("", network.owner)]
    if key is not None:
        named = [network for network in networks if network.name == key]
        found = named or [network for network in networks if str(network.id) == key]
        return found[0] if len(found) == 1 else server.network(key, owner=owner)
    if len(networks) != 1:
        names = [x.name if x.owner == server.user else f"{x.name} --owner {x.owner}" for x in networks]
        raise NotFoundError(f"name a network: {', '.join(names)}" if names else "there is no network to view")
    return networks[0]


def _view(options: dict[str, Any]) -> None:
    with connect(options["server"]) as server:
        network = _network(server, options["network"], options["owner"])
        browser = False if options["no_browser"] else None
        viewer = network.view(positions=options["positions"], port=options["port"], browser=browser)
        for ending in (signal.SIGTERM, signal.SIGHUP):  # as for Ctrl-C, so that no stream is left behind
            signal.signal(ending, signal.default_int_handler)
        print(f"Whoever has this address can see and steer {_plain(network.name)}:", file=sys.stderr)
        print(viewer.address, flush=True)
        viewer.wait()


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0, 1 for a failure or 130 for Ctrl-C. A wrong command line exits with 2."""
    options = vars(_parser().parse_args(arguments))
    verb = options.pop("verb")
    try:
        if verb == "doctor":
            lines, status = _doctor.report()
            print(*map(_plain, lines), sep="\n")
            return min(abs(status), 1)
        {"import": _import, "fetch": _fetch, "view": _view}[verb](options)
    except (SpikedError, OSError, ModuleNotFoundError) as error:
        print(f"spiked {verb}: {_plain(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
