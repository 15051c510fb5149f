import pytest

from saliency_cli import UsageError
from saliency_cli.config.loading import load_config
from tests.helpers.configs import load_config_text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_mark_crlf_and_exponent_are_read(tmp_path, encoding):
    text = "version: 2\r\nmethod: smd\r\ndecomposition:\r\n  tolerance: 1e-3\r\n"
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    assert load_config(tmp_path / "c.yaml").decomposition.tolerance == 0.001


def test_legacy_encoding_is_rejected(tmp_path):
    (tmp_path / "c.yaml").write_bytes("input: {hints: café.csv}".encode("cp1252"))
    with pytest.raises(UsageError, match="not UTF-8 text; save it as UTF-8"):
        load_config(tmp_path / "c.yaml")


def test_names_stay_text_and_aliases_expand(tmp_path):
    text = "evaluate:\n datasets:\n  2020_01: &a {truth: 007, maps: {no: 1.10}}\n  v1.0: {<<: *a}"
    datasets = load_config_text(tmp_path, text).evaluate.datasets
    assert list(datasets) == ["2020_01", "v1.0"] and datasets["2020_01"] == datasets["v1.0"]
    assert datasets["v1.0"].truth == str(tmp_path / "007")
    assert datasets["v1.0"].maps == {"no": str(tmp_path / "1.10")}


def build_nested_aliases(template):
    """Return YAML with 30 anchors, each of which puts 9 aliases of the last into `template`."""
    lines = (f"a{n + 1}: &a{n + 1} " + template % ",".join([f"*a{n}"] * 9) for n in range(30))
    return "a0: &a0 {x: y}\n" + "\n".join(lines)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (build_nested_aliases("[%s]"), "aliases expand"),
        (build_nested_aliases("{<<: [%s]}"), "aliases expand"),
        ("method: &a [*a]", "aliases expand"),
        ("method: " + "[" * 2000 + "]" * 2000, "nested too deeply"),
        ("#" * 300_000, "past the limit"),
    ],
    ids=["lists", "merges", "cycle", "depth", "size"],
)
def test_oversized_config_is_rejected(tmp_path, text, expected):
    with pytest.raises(UsageError, match=expected):
        load_config_text(tmp_path, text)


def test_python_tag_is_rejected(tmp_path):
    with pytest.raises(UsageError, match="not valid YAML"):
        load_config_text(tmp_path, "method: !!python/object/apply:os.getcwd []")
