import json
import pickle
import shutil
import subprocess
import sys

import pytest

from isoloom.engine_bridge.errors import InputError
from isoloom.scenarios.finding import find_scenario, load_scenario, scenario_names
from isoloom.scenarios.sources import SourceBundle, read_bundle
from support.staging import write_source

HEAD = "from isoloom.scenarios import scenario\n@scenario\n"
MAIN = '''
import helpers
from kit.deep import DEEP
from isoloom.scenarios import scenario

@scenario()
def mine(stage):
    """Mine é."""
    from late import LATE
    return helpers.WHO, DEEP, LATE
'''


def project(folder, who="ada"):
    write_source(folder / "helpers.py", f"import json\nWHO = {who!r}\n")
    write_source(folder / "late.py", "from helpers import WHO as LATE\n")
    write_source(folder / "kit" / "deep.py", "from .deeper import DEEP\n")
    write_source(folder / "kit" / "deeper.py", "DEEP = 3\n")
    write_source(folder / "unused.py", "raise SystemExit\n")
    return write_source(folder / "mine.py", MAIN)


def test_a_built_in_is_found_however_it_is_spelt_and_a_slip_gets_a_hint():
    assert find_scenario(" Wall-Push").name == "wall_push"
    with pytest.raises(InputError, match="Did you mean 'wall_push'"):
        find_scenario("wal_push")


def test_a_bundle_holds_what_the_file_imports_and_nothing_else(tmp_path):
    project(tmp_path / "my scénarios")
    found = find_scenario("my scénarios/mine.py", tmp_path)
    assert sorted(found.source.files) == ["helpers.py", "kit/deep.py", "kit/deeper.py", "late.py", "mine.py"]
    assert str(tmp_path) not in json.dumps(found.source.files)


def test_two_users_siblings_of_one_name_stay_apart(tmp_path):
    ada, bob = (find_scenario(str(project(tmp_path / who, who))) for who in ("ada", "bob"))
    assert (ada.function(None), bob.function(None)) == (("ada", 3, "ada"), ("bob", 3, "bob"))
    assert ada.digest != bob.digest and "helpers" not in sys.modules


def test_a_scenario_runs_in_a_process_that_has_none_of_its_files(tmp_path):
    found = find_scenario(str(project(tmp_path / "gone")))
    shutil.rmtree(tmp_path / "gone")
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).function(None))"
    ran = subprocess.run([sys.executable, "-c", program], input=pickle.dumps(found), capture_output=True, cwd=tmp_path)
    assert ran.stdout.decode().strip() == "('ada', 3, 'ada')", ran.stderr
    stored = SourceBundle(found.source.main, json.loads(json.dumps(found.source.files)))
    assert load_scenario(stored).function(None) == ("ada", 3, "ada")


def test_the_digest_ignores_line_endings_marks_and_folders_but_no_edit(tmp_path):
    clean, saved = project(tmp_path / "a"), project(tmp_path / "b c")
    for path in saved.parent.rglob("*.py"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert find_scenario(str(saved)).digest == find_scenario(str(clean)).digest
    write_source(saved.parent / "kit" / "deeper.py", "DEEP = 4\n")
    assert find_scenario(str(saved)).digest != find_scenario(str(clean)).digest


def test_reading_a_bundle_runs_none_of_it(tmp_path):
    path = write_source(tmp_path / "loud.py", f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    assert read_bundle(path).digest and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["random.py", "numpy.py", "Wall Push v1.2.py"])
def test_a_file_may_be_called_anything(tmp_path, name):
    text = "import random, numpy\n" + HEAD + "def f(stage): return numpy.pi, random.Random"
    assert find_scenario(str(write_source(tmp_path / name, text))).function(None)[0] > 3


def test_one_of_several_scenarios_is_chosen_by_name(tmp_path):
    two = "from isoloom.scenarios import scenario\n@scenario\ndef one(stage): ...\n@scenario\ndef two(stage): ...\n"
    path = write_source(tmp_path / "both.py", two)
    assert pickle.loads(pickle.dumps(find_scenario(f"{path}:Two"))).name == "two"
    with pytest.raises(InputError, match=r"several scenarios \(one, two\)"):
        find_scenario(str(path))
    with pytest.raises(InputError, match="Did you mean 'two'"):
        find_scenario(f"{path}:twoo")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"x = 1\n", "holds no scenario"),
        (b"x = 1\ndef f(:\n", r"bad\.py, line 2: SyntaxError"),
        (b"\n\nimport no_such_module\n", r"bad\.py, line 3: ModuleNotFoundError"),
        (b"import sys\nsys.exit(0)\n", r"bad\.py, line 2: SystemExit"),
        (b"from isoloom.scenarios import scenario\n@scenario(views=-1)\ndef f(s): ...\n", r"line 2: views is -1"),
        ("x = 1".encode("utf-16"), "Save it as UTF-8"),
        (b"#" * 4_000_001, "exceed 4,000,000 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_does_not_load_says_where_and_why(tmp_path, data, message):
    (tmp_path / "bad.py").write_bytes(data)
    with pytest.raises(InputError, match=message):
        find_scenario("bad.py", tmp_path)


def test_a_missing_file_or_suffix_gets_a_hint(tmp_path):
    project(tmp_path)
    for reference in ("mien.py", "mine"):
        with pytest.raises(InputError, match=r"Did you mean.* 'mine\.py'"):
            find_scenario(reference, tmp_path)


def test_an_installed_package_offers_a_scenario_and_another_version_is_refused(tmp_path, monkeypatch):
    write_source(tmp_path / "lab_cases" / "__init__.py", "")
    write_source(tmp_path / "lab_cases" / "sizes.py", "SIZE = 2\n")
    text = "from lab_cases.sizes import SIZE\n" + HEAD + "def lab_case(stage): return SIZE"
    write_source(tmp_path / "lab_cases" / "edge.py", text)
    write_source(tmp_path / "lab-1.dist-info" / "METADATA", "Metadata-Version: 2.1\nName: lab\nVersion: 1\n")
    write_source(
        tmp_path / "lab-1.dist-info" / "entry_points.txt", "[isoloom.scenarios]\nlab_case = lab_cases.edge:lab_case"
    )
    monkeypatch.syspath_prepend(tmp_path)
    found = pickle.loads(pickle.dumps(find_scenario("Lab-Case")))
    assert "lab_case" in scenario_names() and found.function(None) == 2
    assert sorted(found.source.files) == ["edge.py", "sizes.py"]
    with pytest.raises(InputError, match="same version on every node"):
        load_scenario(SourceBundle("edge.py", {"edge.py": "older"}, "lab_cases.edge"))


def test_the_plain_data_types_load_without_the_compiler():
    program = "import sys, isoloom.scenarios.episodes, isoloom.scenarios.finding; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
