"""Integer hashing, for choices that must look random and repeat exactly."""

from ..compilation import subkernel

_LOW_32 = 0xFFFFFFFF


@subkernel
def scramble(value: int) -> int:
    """A well-mixed 32-bit number. The multipliers are small enough that int64 never overflows."""
    value &= _LOW_32
    value = ((value ^ (value >> 16)) * 0x21F0AAAD) & _LOW_32
    value = ((value ^ (value >> 15)) * 0x735A2D97) & _LOW_32
    return value ^ (value >> 15)
