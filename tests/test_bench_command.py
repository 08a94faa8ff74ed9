"""`sggp bench`."""

from sggp.cli.bench import bench
from sggp.language.operators import OPERATORS


def test_every_kernel_gets_a_line_with_its_ratio(capsys):
    bench(rows=8, seconds=0)
    lines = capsys.readouterr().out.splitlines()[2:]
    names = {line.split()[0] for line in lines}
    assert names >= {*OPERATORS, "predict", "score", "fit_constants", "sensitivities", "sample", "fingerprints"}
    assert all(float(line.split()[-1].rstrip("x").replace(",", "")) >= 0 for line in lines)
