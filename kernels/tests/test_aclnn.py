"""What needs no CANN. The calls themselves are tested in csrc/stand_in/tests."""

import pytest

from ascend_kernels import aclnn
from ascend_kernels._cann import search_path


def test_custom_packages_come_first_in_their_order(tmp_path, monkeypatch):
    packages = [tmp_path / name for name in ("two", "one", "opp/vendors/b", "opp/vendors/a")]
    wanted = [*(package / "op_api/lib/libcust_opapi.so" for package in packages), tmp_path / "lib64/libopapi_math.so"]
    for library in wanted:
        library.parent.mkdir(parents=True)
        library.touch()
    (tmp_path / "opp/vendors/config.ini").write_bytes(b"\xef\xbb\xbfload_priority=b, gone,a\r\n")
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", f"{packages[0]}::{packages[1]}")
    monkeypatch.setenv("ASCEND_OPP_PATH", str(tmp_path / "opp"))
    monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path))
    assert search_path()[:6] == [*map(str, wanted), "libopapi.so"]


@pytest.mark.parametrize(("parameters", "said"), [("aclTensor** x", "is not one of"), (["float"] * 9, "8 of them")])
def test_a_signature_that_cannot_be_called_is_refused(parameters, said):
    with pytest.raises(ValueError, match=said):
        aclnn.Operator("aclnnX", parameters)
