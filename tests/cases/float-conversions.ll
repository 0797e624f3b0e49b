; Unsigned values with the top bit set, and i64 to float, which must not round twice by way of double.
; affirm: 1
; run: u32_to_double(0) == 0.0
; run: u32_to_double(0x80000000) == 2147483648.0
; run: u32_to_double(0xffffffff) == 4294967295.0
; run: u64_to_double(0x8000000000000401) == 9.223372036854778e+18
; run: u64_to_double(0xffffffffffffffff) == 1.8446744073709552e+19
; run: u64_to_float(0x8000008000000001) == 0x5f000001
; run: u64_to_float(0x8000008000000000) == 0x5f000000
; run: u64_to_float(0xffffffffffffffff) == 0x5f800000
; run: i64_to_float(0x20000020000001) == 0x5a000001
; run: i64_to_float(0xffdfffffdfffffff) == 0xda000001
; run: i64_to_float(0xffffffffffffffff) == 0xbf800000
; run: double_to_u32(0.9) == 0
; run: double_to_u32(2147483648.0) == 0x80000000
; run: double_to_u32(4294967295.5) == 0xffffffff
; run: double_to_u64(4294967296.5) == 0x100000000
; run: double_to_u64(9.223372036854776e+18) == 0x8000000000000000
; run: double_to_u64(1.844674407370955e+19) == 0xfffffffffffff800
; run: float_to_i64(-1.5) == 0xffffffffffffffff
; run: float_to_i64(-9.223372036854776e+18) == 0x8000000000000000
; run: float_to_i64(1099511627776.0) == 0x10000000000

define double @u32_to_double(i32 %a) {
  %r = uitofp i32 %a to double
  ret double %r
}

define double @u64_to_double(i64 %a) {
  %r = uitofp i64 %a to double
  ret double %r
}

define float @u64_to_float(i64 %a) {
  %r = uitofp i64 %a to float
  ret float %r
}

define float @i64_to_float(i64 %a) {
  %r = sitofp i64 %a to float
  ret float %r
}

define i32 @double_to_u32(double %a) {
  %r = fptoui double %a to i32
  ret i32 %r
}

define i64 @double_to_u64(double %a) {
  %r = fptoui double %a to i64
  ret i64 %r
}

define i64 @float_to_i64(float %a) {
  %r = fptosi float %a to i64
  ret i64 %r
}
