"""The float16 conversions that LLVM calls by name where the CPU has no instruction for them."""

from __future__ import annotations

# Both directions let a float addition or product do the rounding of subnormal numbers.
HALVES = """
define internal float @__extendhfsf2(half %x) nounwind {
  %raw = bitcast half %x to i16
  %bits = zext i16 %raw to i32
  %size = and i32 %bits, 32767
  %moved = shl i32 %size, 13
  %small = bitcast i32 %moved to float
  %scaled = fmul float %small, 0x46F0000000000000
  %finite = bitcast float %scaled to i32
  %special = or i32 %moved, 2139095040
  %is_finite = icmp ult i32 %size, 31744
  %chosen = select i1 %is_finite, i32 %finite, i32 %special
  %low_sign = and i32 %bits, 32768
  %sign = shl i32 %low_sign, 16
  %signed = or i32 %chosen, %sign
  %result = bitcast i32 %signed to float
  ret float %result
}
define internal half @__truncdfhf2(double %x) nounwind {
  %bits = bitcast double %x to i64
  %size = call double @llvm.fabs(double %x)
  %shifted = fadd double %size, 0x41B0000000000000
  %subnormal = bitcast double %shifted to i64
  %magnitude = bitcast double %size to i64
  %kept = lshr i64 %magnitude, 42
  %odd = and i64 %kept, 1
  %nearly = add i64 %magnitude, 2199023255551
  %rounded = add i64 %nearly, %odd
  %biased = lshr i64 %rounded, 42
  %normal = sub i64 %biased, 1032192
  %is_tiny = fcmp olt double %size, 0x3F10000000000000
  %finite = select i1 %is_tiny, i64 %subnormal, i64 %normal
  %is_huge = fcmp oge double %size, 65520.0
  %number = select i1 %is_huge, i64 31744, i64 %finite
  %is_nan = fcmp uno double %x, %x
  %chosen = select i1 %is_nan, i64 32256, i64 %number
  %top = lshr i64 %bits, 48
  %sign = and i64 %top, 32768
  %signed = or i64 %chosen, %sign
  %short = trunc i64 %signed to i16
  %result = bitcast i16 %short to half
  ret half %result
}
define internal half @__truncsfhf2(float %x) nounwind {
  %wide = fpext float %x to double
  %result = call half @__truncdfhf2(double %wide)
  ret half %result
}
"""
