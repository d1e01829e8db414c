"""The structures in memory that Python and the generated code share."""

from enum import IntEnum

import numpy as np

MOST_LANES = 64  # the structures have room for these, and a narrower wave uses the first
WIDEST = 16  # bytes that a lane loads or stores at once

# One numbering for all registers; the scalar ones keep their hardware numbers. SCC is not among them.
VCC, TTMP0, M0, EXEC, VGPR0 = 106, 108, 124, 126, 128
AGPR0 = VGPR0 + 256  # an architecture with more VGPRs than that has no AGPRs
SPARE = VGPR0 + 1024  # no kernel can name this vector register
REGISTERS = SPARE + 1
# A scalar register holds its value in every lane, so vector instructions read all registers alike.
REGISTER_BYTES = 4 * MOST_LANES


def _integers(*names: str) -> list[tuple[str, str]]:
    return [(name, "i8") for name in names]


def register_offset(register: int) -> int:
    """In a wave's memory, which holds a `WAVE`, the registers, scratch memory and a count for each block."""
    return (1 + register) * REGISTER_BYTES


class State(IntEnum):
    ENDED = 0
    RUNNING = 1
    AT_BARRIER = 2
    RESTING = 4  # it has polled memory


class Access(IntEnum):
    READ = 0
    STORE = 1
    ATOMIC = 2
    POLL = 3


class Service(IntEnum):
    """What generated code leaves to Python."""

    LOCATE = 0  # a global access that is not wholly inside one region
    STRAY_LDS = 1
    GLOBAL_LOG_FULL = 2
    WAVE_LOG_FULL = 3
    FOOTPRINTS_FULL = 4
    REFUSE = 5
    ENDLESS = 6
    TRAP = 7
    PAST_THE_END = 8


# An instruction. An operand is a register's offset, or the address of a constant.
ROW = np.dtype([*_integers("handler"), ("operands", "i8", 5), ("immediates", "i8", 2)])

WAVE = np.dtype(
    _integers(
        "next",  # the row where it goes on
        "state",
        "scc",
        "saturates",  # the mode bit FP16_OVFL
        "writes_lds",  # whether its last LDS access was a write
        "workgroup",
        "lds",
        "log",  # 0 unless it is watched
        "round",  # how often it has entered the block that it is in
    )
)

# The blocks that a watched wave entered, and the offsets and data of its LDS accesses.
WAVE_LOG = np.dtype(
    _integers("steps", "step_count", "offsets", "data", "access_count", "capacity", "has_ended")
)

GLOBAL_ENTRY = np.dtype(
    [
        *_integers("row", "workgroup", "access", "size"),
        ("lanes", "u8"),
        ("addresses", "i8", MOST_LANES),
        ("data", "u1", MOST_LANES * WIDEST),
    ]
)

# What a workgroup would store in one round of its outermost loop.
FOOTPRINT = np.dtype(_integers("workgroup", "round", "lowest", "highest", "bytes"))

REGION = np.dtype(_integers("start", "end", "writable", "host", "formula", "item_bits"))

LAUNCH = np.dtype(
    [
        # The access that is under way
        ("addresses", "i8", MOST_LANES),
        ("pointers", "i8", MOST_LANES),  # where on the host each lane reads or writes
        ("offsets", "u4", MOST_LANES),  # in LDS
        ("staging", "u1", MOST_LANES * WIDEST),  # data that no region stores
        ("zeros", "u1", 64),  # for disabled lanes to read
        ("trash", "u1", 64),  # and to write
        ("lanes", "u8"),
        # Settings
        ("subnormal_mask", "u8"),  # the bits that an f32 subnormal keeps
        *_integers("service", "step_limit", "regions", "region_count", "lds_size", "lds_fill"),
        *_integers("scratch_at", "scratch_size", "visits_at", "wave_bytes", "wave_count", "first_row"),
        *_integers("start_values", "start_count", "thread_ids", "threads", "grid_x", "grid_y"),
        *_integers("is_dry"),  # then nothing is stored
        # Where the workgroup's x, y and z and the wave's number go: a register's offset, or 0, and a shift.
        ("id_offsets", "i8", 4),
        ("id_shifts", "i8", 4),
        # What has happened. Without an address, a log is not kept.
        *_integers(
            "has_failed", "changes", "executions", "log", "log_count", "footprints", "footprint_count"
        ),
    ]
)

BATCH = np.dtype(
    _integers(
        "workgroups",
        "count",
        "memory",
        "stride",  # between the memories of its workgroups; 0 if they run to their end in turn, and share one
        "lds_at",  # in a workgroup's memory, after its waves
        "logs",  # for the waves of its first workgroup, and then of its last
        "has_started",
    )
)

GLOBAL_LOG_CAPACITY = 512
FOOTPRINT_CAPACITY = 1 << 16
