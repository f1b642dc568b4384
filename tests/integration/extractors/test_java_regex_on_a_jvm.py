import pytest

from dev import java
from dev.shell import run
from tests.support.extractors.java_regex import CASES, REPLACEMENTS

PROGRAM = """
import java.nio.file.*;

class Replace {
    public static void main(String[] arguments) throws Exception {
        var results = new StringBuilder();
        for (var line : Files.readAllLines(Path.of("cases.tsv"))) {
            var cells = line.split("\\t");
            var matcher = java.util.regex.Pattern.compile(cells[0]).matcher(cells[2]);
            if (matcher.matches()) matcher.appendReplacement(results, cells[1]);
            results.append("\\n");
        }
        Files.writeString(Path.of("results.txt"), results);
    }
}
"""


@pytest.mark.slow
def test_the_expected_values_are_javas(tmp_path):
    cases = [
        (pattern, "yes", name, result)
        for pattern, matching, others in CASES
        for names, result in ((matching, "yes"), (others, ""))
        for name in names.split()
    ] + REPLACEMENTS
    (tmp_path / "cases.tsv").write_text("\n".join(map("\t".join, cases)), encoding="utf-8")
    (tmp_path / "Replace.java").write_text(PROGRAM)
    run(java.home() / "bin/java", "-XX:TieredStopAtLevel=1", "Replace.java", cwd=tmp_path)
    results = (tmp_path / "results.txt").read_text(encoding="utf-8").splitlines()
    assert [(*case[:3], result) for case, result in zip(cases, results, strict=True)] == cases
