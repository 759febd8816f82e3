"""A toy taste circuit in Codex's form, with a known answer.

Sugar cells excite a relay, which excites MN9 and a crowd of others. Bitter cells excite a brake on MN9.
"""

import numpy as np
import pandas as pd

FIRST_ID = 720575940600000001
_TYPES = {"LB3": 8, "LB1": 4, "relay": 2, "brake": 1, "CB0701": 1, "crowd": 44}


def tables():
    """The edges and the neurons."""
    types = np.repeat(list(_TYPES), list(_TYPES.values()))
    ids = FIRST_ID + 1009 * np.arange(len(types))
    kinds = {"LB3": "sensory", "LB1": "sensory", "CB0701": "motor"}
    neurons = pd.DataFrame(
        {
            "root_id": ids,
            "super_class": [kinds.get(x, "central") for x in types],
            "sub_class": [{"LB3": "sugar/water", "LB1": "bitter"}.get(x, "") for x in types],
            "side": "left",
            "cell_type": types,
        }
    )
    pathways = [
        ("LB3", "relay", 25),
        ("relay", "CB0701", 120),
        ("LB1", "brake", 70),
        ("brake", "CB0701", 300),
    ]
    rows = [(a, b, n) for pre, post, n in pathways for a in ids[types == pre] for b in ids[types == post]]
    random, crowd = np.random.default_rng(0), ids[types == "crowd"]
    rows += [(a, b, random.integers(20, 90)) for a in ids[types == "relay"] for b in crowd[:30]]
    rows += [(*random.choice(crowd, 2), random.integers(5, 15)) for _ in range(150)]
    edges = pd.DataFrame(rows, columns=["pre_root_id", "post_root_id", "syn_count"])
    edges["nt_type"] = np.where(edges["pre_root_id"].isin(ids[types == "brake"]), "GABA", "ACH")
    return edges, neurons
