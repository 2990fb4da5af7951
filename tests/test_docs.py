import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "".join(re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(encoding="utf-8"), re.DOTALL))
    names = {}
    exec(code, names)
    assert names["best"].output == "1 2 3 4"
