"""What the layers around the search cost: reading a table, predicting, and starting the command.

python bench/surface.py [--rows N]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from sggp import Expression, Grammar, SymbolicRegressor, read_table

FORMULA = "2.5*x0*x1/(x2 + 1.5) + exp(-0.3*x3)*sin(x4) - sqrt(x0 + x2)/x1**2"  # 25 nodes


def cpu_seconds(work: Callable[[], object]) -> float:
    def clock() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    began = clock()
    work()
    return clock() - began


def compare(name: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object]) -> None:
    mine, other = np.min([(cpu_seconds(ours), cpu_seconds(theirs)) for _ in range(5)], axis=0)
    print(f"{name:<28}{mine:8.3f} s   {peer:<16}{other:8.3f} s   ratio {mine / other:.2f}")


def compare_reading(name: str, frame: pd.DataFrame, **dialect: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        header, body = frame[:10_000].to_csv(index=False, float_format="%.8g", na_rep="NA", **dialect).split("\n", 1)
        path.write_text(header + "\n" + body * max(len(frame) // 10_000, 1))
        compare(name, lambda: read_table(path), "pandas.read_csv", lambda: pd.read_csv(path, **dialect))


def python(*arguments: str) -> Callable[[], object]:
    return lambda: subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 3, (rows, 10))).add_prefix("x")

    compare_reading("read numbers", frame)
    compare_reading("read with dates and gaps", frame.mask(frame > 2.99).assign(x0="2024-01-31"))
    compare_reading("read decimal commas", frame, sep=";", decimal=",")

    expression, names = Expression(FORMULA), vars(np) | {name: frame[name].to_numpy() for name in frame}
    code = compile(FORMULA, "formula", "eval")
    compare("Expression.predict", lambda: expression.predict(frame), "NumPy", lambda: eval(code, names))
    inputs = frame.iloc[:, :5]
    model = SymbolicRegressor("sggp", grammar=Grammar.from_bnf(f"<e> ::= {FORMULA}"), max_evaluations=1)
    model.fit(inputs[:100], expression.predict(inputs[:100]))
    compare("model.predict", lambda: model.predict(inputs), "NumPy", lambda: eval(code, names))
    compare("sggp --help", python("-m", "sggp", "--help"), "import pandas", python("-c", "import pandas"))


if __name__ == "__main__":
    main()
