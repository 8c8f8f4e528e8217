def test_rms_norm(check_conformance):
    check_conformance("rms_norm.py:rms_norm", "kernel.py:triton_rms_norm")
