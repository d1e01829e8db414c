"""An access outside its operand or its LDS is reported by instruction and place."""

import numpy as np
import pytest
from tiny_kernels import DATA, run

BUFFER = f"s_mov_b64 s[8:9], {DATA}; s_mov_b32 s11, 0x27000"


@pytest.mark.parametrize(
    ("code", "access", "operand", "place"),
    [
        (
            f"global_load_dword v4, v1, {DATA} offset:62",
            "read",
            "data",
            "byte 62 of data, which has 64 bytes",
        ),
        (f"global_load_ubyte v4, v1, {DATA} offset:-1", "read", "data", "byte -1 of data"),
        (f"global_store_dwordx2 v1, v[0:1], {DATA} offset:60", "write", "data", "byte 60 of data"),
        (f"global_atomic_add_f32 v1, v0, {DATA} offset:64", "read", "data", "byte 64 of data"),
        (f"{BUFFER}; buffer_load_dword v4, v1, s[8:11], 64 offen", "read", "data", "byte 64 of data"),
        (f"s_load_dwordx2 s[4:5], {DATA}, 0x3c", "read", "data", "byte 60 of data"),
        ("global_store_dword v1, v0, s[92:93]", "write", "inputs", "is an input"),
        ("v_mov_b64 v[2:3], 0; global_load_dword v4, v[2:3], off", "read", None, "far from every operand"),
        ("ds_read_b64 v[4:5], v1 offset:124", "read", "lds", "LDS byte 124, of 128"),
        ("v_mov_b32 v1, -4; ds_write_b32 v1, v0", "write", "lds", "of 128"),
    ],
)
def test_a_stray_access_is_reported_and_changes_nothing(code, access, operand, place):
    data = np.zeros(64, np.uint8)
    fault = run(code, {"v1": 0, "s10": 1000}, data=data, lds=128).faults[0]
    assert (fault.kind, fault.facts) == ("out-of-bounds", {"access": access, "operand": operand})
    assert place in fault.message
    assert code.split("; ")[-1] in fault.message
    assert not data.any()


def test_disabled_lanes_make_no_stray_access():
    code = f"global_load_dword v4, v1, {DATA}; ds_read_b32 v5, v1; global_store_dword v1, v0, {DATA}"
    assert run(f"s_mov_b64 exec, 0; {code}", {"v1": 2**30}, lds=128).faults == []
