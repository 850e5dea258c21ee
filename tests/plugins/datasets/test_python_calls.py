import sysconfig
import textwrap

import pytest

import xbench
from xbench_plugins.datasets import python_calls
from xbench_plugins.datasets.python_calls import PythonCalls
from xbench_plugins.datasets.python_source import functions_in, source_files

MODULE = '''
class HTTPReader:
    @decorate()
    def read_all(self, size=default(), *, strict):
        """Read   everything."""
        def inner():
            """Not a row."""
            return len(size)
        return os.path.join(inner(), secret_name)

def undocumented():
    print()

if True:
    async def later():
        """Wait."""
        await sleep()
'''


def write_library(folder, functions):
    folder.mkdir(exist_ok=True)
    source = "".join(
        f'def f{n}():\n    """Number {n}."""\n    common(), only_{n}(), group_{n % 4}()\n' for n in functions
    )
    (folder / "module.py").write_text(source)
    return folder


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.setenv("XBENCH_CACHE", str(tmp_path / "cache"))

    def from_library(library, **settings):
        with monkeypatch.context() as patch:
            patch.setattr(sysconfig, "get_path", lambda name: str(library))
            return PythonCalls(**settings).load()

    return from_library


def test_a_row_is_a_documented_function_and_its_text_leaves_out_the_body(tmp_path):
    (tmp_path / "web").mkdir()
    (file := tmp_path / "web" / "__init__.py").write_text(textwrap.dedent(MODULE))
    assert list(functions_in(file, tmp_path)) == [
        (
            "web.HTTPReader.read_all",
            "web HTTP Reader read all self size strict Read everything.",
            ["inner", "join", "len"],
        ),
        ("web.later", "web later Wait.", ["sleep"]),
    ]


def test_tests_and_installed_packages_are_left_out(tmp_path):
    for name in ("a.py", "b/c.py", "test/d.py", "b/tests/e.py", "site-packages/f.py", "idlelib/idle_test/g.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert source_files(tmp_path) == [tmp_path / "a.py", tmp_path / "b" / "c.py"]


def test_another_library_has_another_fingerprint_and_no_function_changes_side(tmp_path, load):
    old, new = load(write_library(tmp_path / "old", range(40))), load(write_library(tmp_path / "new", range(10, 60)))
    assert old.label_space.names == ("common", "group_0", "group_1", "group_2", "group_3")
    assert old.fingerprint != new.fingerprint
    assert set(old.test.texts) & set(new.test.texts)
    assert not set(old.test.texts) & set(new.train.texts) and not set(old.train.texts) & set(new.test.texts)


def test_the_library_is_parsed_once_and_a_damaged_cache_is_made_again(tmp_path, load, monkeypatch):
    library = write_library(tmp_path / "library", range(40))
    first = load(library)
    (cached,) = (tmp_path / "cache" / "python-calls").iterdir()
    cached.write_text("[[")
    assert load(library).fingerprint == first.fingerprint
    monkeypatch.setattr(python_calls, "source_files", lambda library: pytest.fail("parsed again"))
    assert load(library).fingerprint == first.fingerprint


def test_a_python_without_source_files_says_so(tmp_path, load):
    with pytest.raises(xbench.InputError, match="choose other data"):
        load(tmp_path)


def test_the_running_python_gives_thousands_of_rows():
    dataset = xbench.load_dataset("python-calls")
    assert dataset.name == "python-calls"
    assert len(dataset.train) > 3000 and dataset.label_space.size > 1000 and dataset.train.features.shape[1] > 1000
    assert {"isinstance", "len", "ValueError"} <= set(dataset.label_space.names)
