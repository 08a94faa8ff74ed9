"""How many known laws the default search recovers.

python bench/recovery.py DATA [TABLE ...]    DATA holds feynman.json, srsd.json and strogatz/
"""

import argparse
import json
import statistics
import time
import warnings
from dataclasses import dataclass, fields
from multiprocessing import Pool
from pathlib import Path

import judge
import numpy as np

import sggp
from sggp.search.auto import Auto

OWN_LAWS = Path(__file__).parent / "laws"


@dataclass(frozen=True)
class Table:
    laws: str
    units: bool = True
    noise: float = 0.0
    rows: int = 1000
    useless: int = 0
    difficulty: str | None = None


TABLES = {
    "feynman": Table("feynman"),
    "feynman-no-units": Table("feynman", units=False),
    "feynman-noise-0.01": Table("feynman", noise=0.01),
    "feynman-noise-0.1": Table("feynman", noise=0.1),
    "feynman-useless": Table("feynman", useless=3),
    "feynman-100-rows": Table("feynman", rows=100),
    "textbook": Table("textbook"),
    "textbook-noise-0.01": Table("textbook", noise=0.01),
    "srsd-easy": Table("srsd", units=False, difficulty="easy"),
    "srsd-medium": Table("srsd", units=False, difficulty="medium"),
    "srsd-hard": Table("srsd", units=False, difficulty="hard"),
    "strogatz": Table("strogatz/strogatz", units=False),
    "unseen": Table("unseen"),
    "unseen-noise-0.01": Table("unseen", noise=0.01),
}


def search_without(parts):
    """The default search if `parts` is None, and otherwise one with every part but those."""
    return Auto() if parts is None else Auto(**{field.name: field.name not in parts for field in fields(Auto)})


def laws_of(table, data):
    own = OWN_LAWS / f"{table.laws}.json"
    laws = judge.load(own if own.exists() else data / f"{table.laws}.json")
    return [law for law in laws if table.difficulty in (None, law.get("difficulty"))]


def with_useless_columns(law, count):
    """Each new column has the unit and range of a real one."""
    variables = law["variables"]
    models = np.random.default_rng(len(law["formula"])).integers(len(variables), size=count)
    return law | {"variables": variables + [variables[j] | {"name": f"useless{i}"} for i, j in enumerate(models)]}


def solve(job):
    table, law, options = job
    law = with_useless_columns(law, table.useless)
    if "file" in law:
        rows = np.loadtxt(options.data / "strogatz" / law["file"], delimiter=",", skiprows=1)
        X, y = rows[:, :-1], rows[:, -1]
    else:
        X, y = judge.draw(law, table.rows, options.seed, table.noise)
    units = {"units": [v["unit"] for v in law["variables"]], "target_unit": law["target_unit"]} if table.units else {}
    search = search_without(options.without)
    model = sggp.SymbolicRegressor(
        search,
        time_limit=options.time,
        max_evaluations=options.evaluations,
        n_jobs=1,
        random_state=options.seed,
        **units,
    )
    started = time.perf_counter()
    formula = model.fit(X, y).expression_.to_python()
    seconds = time.perf_counter() - started
    with warnings.catch_warnings(action="ignore"):
        recovered = judge.recovered(law, formula, table.noise)
    return {
        "name": law["name"],
        "recovered": recovered,
        "seconds": seconds,
        "error": 1 - model.score(X, y),
        "evaluations": int(model.history_["evaluations"].iloc[-1]),
        "found": model.expression_.to_python(5),
        "law": law["formula"],
    }


def warm_up():
    """Imports and the unit registry are paid for once per process, not per law."""
    X = np.arange(1.0, 11.0)[:, None]
    sggp.SymbolicRegressor(units=["m"], target_unit="m", n_jobs=1).fit(X, X[:, 0])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"all by default: {', '.join(TABLES)}")
    parser.add_argument("--time", type=float, default=10.0, help="seconds for each law")
    parser.add_argument("--evaluations", type=int, help="a budget that, unlike time, gives the same result each run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--every", type=int, default=1, help="take every so many laws")
    parser.add_argument("--only", nargs="*", help="names of laws")
    parser.add_argument("--without", nargs="*", help="run every part of the search but these")
    parser.add_argument("--out", type=Path, help="a folder for each table's results, as JSON")
    options = parser.parse_args()
    with Pool(options.processes, warm_up) as pool:
        for name in options.tables or TABLES:
            laws = laws_of(TABLES[name], options.data)[:: options.every]
            jobs = [(TABLES[name], law, options) for law in laws if not options.only or law["name"] in options.only]
            results = []
            for result in pool.imap(solve, jobs):
                results.append(result)
                if not result["recovered"]:
                    print(
                        "  missed {name} ({seconds:.1f} s, {error:.1e}): {law}  as  {found}".format(**result),
                        flush=True,
                    )
            if results:
                times = [result["seconds"] for result in results]
                count = sum(result["recovered"] for result in results)
                print(
                    f"{name}: {count} of {len(results)}; median {statistics.median(times):.2f} s, "
                    f"longest {max(times):.1f} s, in all {sum(times):.0f} s",
                    flush=True,
                )
            if options.out:
                options.out.mkdir(exist_ok=True)
                (options.out / f"{name}.json").write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
