"""`nextlabel strategies`."""

import json

from nextlabel.cli import options


def strategies(as_json: options.Json = False) -> None:
    """List the scores and batch rules, with what each needs and costs."""
    from nextlabel.query.catalogue import catalogue

    entries, kind = catalogue(), None
    if as_json:
        print(json.dumps(entries, indent=1))
        return
    for entry in entries:
        if entry["kind"] != kind:
            kind = entry["kind"]
            print({"strategy": "The default", "score": "\nScores"}.get(kind, "\nBatch rules"))
        alone = " Also works alone." * (kind == "batch rule" and entry["stands_alone"])
        print(f"  {entry['name']:20}{entry['summary']}{alone}")
        print(f"  {'':20}Needs: {', '.join(entry['needs']) or 'nothing'}. Cost: {entry['cost']}.")
    print("\nJoin a score and a batch rule with +, and add options after commas:")
    print("  --strategy margin+dpp,calibrate=temperature,density=0.5,outliers=0.02,explore=0.1")
