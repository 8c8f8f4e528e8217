"""The source text that findings show, and that known failures name."""

import pytest

from ascend_conformance._model.source import excerpts_at, is_text_at, line_at


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_comment_in_any_encoding_leaves_the_code_readable(tmp_path, encoding, newline):
    source = tmp_path / "add.cpp"
    source.write_text("int first;\n// 两个向量相加\n  Add(sum, x, y, length);\n", encoding=encoding, newline=newline)
    assert line_at(f"{source}:1") == "int first;"
    assert is_text_at("Add(sum, x, y, length);", f"{source}:3")
    (excerpt,) = excerpts_at(f"{source}:3")
    assert excerpt.lines[2] == "  Add(sum, x, y, length);"


def test_a_line_that_is_gone_is_empty(tmp_path):
    (tmp_path / "short.cpp").write_text("int only;\n")
    assert [line_at(f"{tmp_path}/{place}") for place in ("short.cpp:0", "short.cpp:2", "absent.cpp:1")] == ["", "", ""]
