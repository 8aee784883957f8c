// The registers that unwinding starts from, by the numbers that DWARF has for them on this architecture.
#pragma once

#include <sys/user.h>

#include <cstdint>
#include <map>

namespace sanity::daemon {

struct Registers {
  std::uint64_t pc = 0;
  std::map<int, std::uint64_t> numbered;
};

#ifdef __aarch64__

constexpr int sp_register = 31;

inline Registers to_registers(const user_regs_struct& all) {
  // From 0.192 on, libdw takes as register -2 the bits of a return address that may hold its signature.
  Registers registers{all.pc, {{sp_register, all.sp}, {-2, ~0ULL << 48U}}};
  for (int number = 0; number < sp_register; ++number) registers.numbered[number] = all.regs[number];
  return registers;
}

#else

constexpr int sp_register = 7;

inline Registers to_registers(const user_regs_struct& all) {
  Registers registers{.pc = all.rip};
  int number = 0;
  for (const std::uint64_t value : {all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp, all.r8,
                                    all.r9, all.r10, all.r11, all.r12, all.r13, all.r14, all.r15, all.rip}) {
    registers.numbered[number++] = value;
  }
  return registers;
}

#endif

}  // namespace sanity::daemon
