//! A Unicorn engine, set up as one of the machines, that runs until it leaves the object's code.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use affirm_backend::ir::Arch;
use unicorn_engine::{
    ArmCpuModel, Context, ControlType, HookType, MemType, Mips32CpuModel, Mode, Prot, RegisterARM, RegisterMIPS,
    RegisterPPC, RegisterX86, TlbEntry, TlbType, UcHookId, Unicorn, uc_ctl, uc_error,
};

use super::errata;
use super::ram::{CODE, Ram, STACK_GUARD, STUB_SIZE, STUBS, THREAD_POINTER};
use super::registers::Registers;
use super::unwind::Unwinder;
use crate::scatter::mix;
use crate::verdict::Outcome;

/// The buffer for translated code. The default is 1 GiB, through which a campaign's memory would keep growing.
const TRANSLATION_BUFFER: u32 = 8 << 20;
/// Unicorn wants an address to stop at. No code is there: a block hook ends every run.
const NOWHERE: u64 = 0x7fff_fff0;

/// The address of ia32's table of segment descriptors.
const DESCRIPTORS: u32 = THREAD_POINTER + 0x1000;

/// What the block hooks keep.
#[derive(Default)]
struct Watch {
    /// The bytes of code that may still run.
    budget: i64,
    /// The last block of the object's code that started.
    block: Range<u32>,
    /// The stub that has been reached.
    stub: Option<u32>,
    /// Where the object's code starts, and for each of its bytes whether it has run.
    code_start: u32,
    executed: Vec<bool>,
}

impl Watch {
    fn enter(&mut self, address: u32, size: u32) {
        self.budget -= i64::from(size);
        self.block = address..address.wrapping_add(size);
        let offset = address.wrapping_sub(self.code_start) as usize;
        if let Some(block @ [false, ..]) = self.executed.get_mut(offset..offset + size as usize) {
            block.fill(true);
        }
    }
}

/// Why the engine stops.
pub enum Halt {
    /// It has reached the stub at that address.
    Stub(u32),
    OutOfBudget,
    Fault(uc_error),
}

pub struct Cpu {
    // Dropped before `ram`, which it maps.
    engine: Unicorn<'static, Watch>,
    pristine: Context,
    /// The hooks that work round faults of Unicorn in the current code.
    remedies: Vec<UcHookId>,
    pub ram: Ram,
    pub arch: Arch,
    pub registers: Registers,
}

impl Cpu {
    pub fn new(arch: Arch) -> Result<Cpu, uc_error> {
        let mut ram = Ram::new(arch.is_big_endian());
        let mut engine = new_engine(arch)?;
        // SAFETY: both end up in `self`, whose methods run the engine only under `&mut self`.
        unsafe { ram.map(&mut engine)? };
        write_fixed_memory(arch, &mut ram).map_err(|_| uc_error::MAP)?;
        if arch == Arch::Ia32 {
            load_segments(&mut engine)?;
        }
        // A lone hook would be written into each translation, which costs more than looking for one as code runs.
        engine.add_block_hook(STUBS.start.into(), (STUBS.end - 1).into(), |engine, address, size| {
            let watch = engine.get_data_mut();
            (watch.stub, watch.budget) = (Some(address as u32), watch.budget - i64::from(size));
            let _ = engine.emu_stop();
        })?;
        engine.add_block_hook(CODE.start.into(), (CODE.end - 1).into(), |engine, address, size| {
            let watch = engine.get_data_mut();
            watch.enter(address as u32, size);
            if watch.budget < 0 {
                let _ = engine.emu_stop();
            }
        })?;
        skip_code_watch(&mut engine, arch)?;
        let pristine = engine.context_init()?;
        Ok(Cpu { engine, pristine, remedies: Vec::new(), ram, arch, registers: Registers::of(arch) })
    }

    /// Shows the machine to `unwinder` before each instruction of an object.
    pub fn watch(&mut self, unwinder: Rc<RefCell<Unwinder>>) -> Result<(), uc_error> {
        let step = move |engine: &mut Unicorn<Watch>, address, _| unwinder.borrow_mut().step(engine, address as u32);
        self.engine.add_code_hook(CODE.start.into(), (CODE.end - 1).into(), step).map(drop)
    }

    /// Prepares for new code in that range, and drops the translations of what was there.
    pub fn replace_code(&mut self, code: Range<u32>) -> Result<(), uc_error> {
        self.reset();
        let watch = self.engine.get_data_mut();
        (watch.code_start, watch.executed) = (code.start, vec![false; code.len()]);
        self.engine.ctl_remove_cache(code.start.into(), code.end.into())?;
        self.remedies.drain(..).try_for_each(|hook| self.engine.remove_hook(hook))?;
        self.remedies = errata::remedy(&mut self.engine, self.arch, &self.ram, code)?;
        Ok(())
    }

    /// Clears whatever a fault has left behind, such as a pending branch.
    pub fn reset(&mut self) {
        self.engine.context_restore(&self.pristine).expect("the context is this engine's");
    }

    pub fn budget(&mut self) -> &mut i64 {
        &mut self.engine.get_data_mut().budget
    }

    /// The last block of the object's code that ran.
    pub fn last_block(&self) -> Range<u32> {
        self.engine.get_data().block.clone()
    }

    /// For each byte of the code from `address` on, whether it has run.
    pub fn executed(&self, address: u32) -> &[bool] {
        let watch = self.engine.get_data();
        watch.executed.get(address.wrapping_sub(watch.code_start) as usize..).unwrap_or_default()
    }

    pub fn run(&mut self, start: u32) -> Halt {
        let result = self.engine.emu_start(start.into(), NOWHERE, 0, 0);
        let watch = self.engine.get_data_mut();
        match (result, watch.stub.take()) {
            (Err(error), _) => Halt::Fault(error),
            _ if watch.budget < 0 => Halt::OutOfBudget,
            (_, Some(stub)) => Halt::Stub(stub),
            _ => Halt::Fault(uc_error::EXCEPTION),
        }
    }

    pub fn get(&self, register: impl Into<i32>) -> u64 {
        self.engine.reg_read(register).expect("the machine has the register")
    }

    pub fn set(&mut self, register: impl Into<i32>, value: u64) {
        self.engine.reg_write(register, value).expect("the machine has the register");
    }

    pub fn stack_pointer(&self) -> u32 {
        self.get(self.registers.stack_pointer) as u32
    }

    pub fn set_stack_pointer(&mut self, address: u32) {
        self.set(self.registers.stack_pointer, address.into());
    }

    pub fn callee_saved(&self) -> Vec<u64> {
        self.registers.callee_saved.iter().map(|register| self.get(register.id)).collect()
    }

    pub fn set_callee_saved(&mut self, values: &[u64]) {
        values.iter().enumerate().for_each(|(index, &value)| self.set(self.registers.callee_saved[index].id, value));
    }

    /// Fills every caller-saved register with junk.
    pub fn scramble(&mut self, seed: u64) {
        for index in 0..self.registers.caller_saved.len() {
            let register = &self.registers.caller_saved[index];
            self.set(register.id, mix(seed, register.id as u64) & register.junk);
        }
        if self.arch == Arch::Ia32 {
            for id in RegisterX86::XMM0 as i32..=RegisterX86::XMM7 as i32 {
                let junk = u128::from(mix(seed, id as u64)) << 64 | u128::from(mix(!seed, id as u64));
                self.engine.reg_write_long(id, &junk.to_le_bytes()).expect("the machine has the register");
            }
        }
    }

    /// How many values the x87 stack holds.
    pub fn x87_depth(&self) -> u32 {
        let tags = self.get(RegisterX86::FPTAG);
        (0..8).filter(|index| tags >> (2 * index) & 3 != 3).count() as u32
    }

    pub fn x87_top(&self) -> u128 {
        let bytes = self.engine.reg_read_long(RegisterX86::ST0).expect("the machine has the register");
        bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
    }

    /// Makes `bits` the only value on the x87 stack.
    pub fn set_x87_top(&mut self, bits: u128) {
        self.set(RegisterX86::FPSW, 7 << 11);
        self.set(RegisterX86::FPTAG, 0x3fff);
        self.engine.reg_write_long(RegisterX86::FP7, &bits.to_le_bytes()).expect("the machine has the register");
    }
}

fn new_engine(arch: Arch) -> Result<Unicorn<'static, Watch>, uc_error> {
    use unicorn_engine::Arch as Family;
    let thread = u64::from(THREAD_POINTER);
    let order = if arch.is_big_endian() { Mode::BIG_ENDIAN } else { Mode::LITTLE_ENDIAN };
    // The settings turn the float unit on and set the thread pointer.
    let (family, mode, model, settings): (_, _, _, &[(i32, u64)]) = match arch {
        Arch::Ia32 => (Family::X86, Mode::MODE_32, None, &[(RegisterX86::FPTAG as i32, 0xffff)]),
        Arch::Arm => (
            Family::ARM,
            Mode::ARM,
            Some(ArmCpuModel::CORTEX_A15 as i32),
            &[(RegisterARM::FPEXC as i32, 1 << 30), (RegisterARM::C13_C0_3 as i32, thread)],
        ),
        Arch::Ppc32 => (Family::PPC, Mode::PPC32, None, &[(RegisterPPC::MSR as i32, 0x2000)]),
        Arch::Mips | Arch::Mipsel => (
            Family::MIPS,
            Mode::MIPS32,
            Some(Mips32CpuModel::Model_24KF as i32),
            &[(RegisterMIPS::CP0_USERLOCAL as i32, thread)],
        ),
    };
    let mut engine = Unicorn::new_with_data(family, mode | order, Watch::default())?;
    // SAFETY: the handle is live, and this control takes one `u32`.
    Result::from(unsafe {
        uc_ctl(engine.get_handle(), ControlType::TCG_BUFFER_SIZE | ControlType::IO_WRITE, TRANSLATION_BUFFER)
    })?;
    model.map_or(Ok(()), |model| engine.ctl_set_cpu_model(model))?;
    settings.iter().try_for_each(|&(register, value)| engine.reg_write(register, value))?;
    Ok(engine)
}

/// Spares Unicorn its watch for code that changes itself, which no object here can: it would take the slow way for
/// every store, and search its address cache after every translation.
fn skip_code_watch(engine: &mut Unicorn<'static, Watch>, arch: Arch) -> Result<(), uc_error> {
    let code = u64::from(STUBS.start)..=u64::from(CODE.end - 1);
    engine.add_mem_hook(HookType::MEM_WRITE_PROT, *code.start(), *code.end(), |_, _, _, _, _| false)?;
    // On MIPS, a miss in a delay slot would leave its branch pending.
    if !matches!(arch, Arch::Mips | Arch::Mipsel) {
        engine.ctl_set_tlb_type(TlbType::VIRTUAL)?;
        engine.add_tlb_hook(1, 0, move |_, page, access| {
            let may_run = code.contains(&page) || access == MemType::FETCH;
            Some(TlbEntry { paddr: page, perms: if may_run { Prot::ALL } else { Prot::READ | Prot::WRITE } })
        })?;
    }
    Ok(())
}

/// Points `gs` at the thread control block. Loading any segment also makes the size of `ss` count.
fn load_segments(engine: &mut Unicorn<Watch>) -> Result<(), uc_error> {
    // Unicorn's `uc_x86_mmr`: a selector, a base, and a limit with flags.
    let table = [0, u64::from(DESCRIPTORS), 23].map(u64::to_ne_bytes).concat();
    engine.reg_write_long(RegisterX86::GDTR, &table)?;
    engine.reg_write(RegisterX86::SS, 8)?;
    engine.reg_write(RegisterX86::GS, 16)
}

/// Makes each stub a branch to itself, and sets the stack guard.
/// For ia32, makes the thread control block point at itself, and describes a flat
/// segment and one that starts there.
fn write_fixed_memory(arch: Arch, ram: &mut Ram) -> Outcome<()> {
    let branch = match arch {
        Arch::Ia32 => 0xfeeb,
        Arch::Arm => 0xeaff_fffe,
        Arch::Ppc32 => 0x4800_0000,
        Arch::Mips | Arch::Mipsel => 0x1000_ffff,
    };
    STUBS.step_by(STUB_SIZE as usize).try_for_each(|stub| ram.patch(stub, 4, branch))?;
    for (base, descriptor) in [(0, DESCRIPTORS + 8), (THREAD_POINTER, DESCRIPTORS + 16)] {
        ram.patch(descriptor, 4, base << 16 | 0xffff)?;
        ram.patch(descriptor + 4, 4, base & 0xff00_0000 | 0xcf_9300 | base >> 16 & 0xff)?;
    }
    // On PowerPC, glibc has the guard at this distance.
    [STACK_GUARD, THREAD_POINTER - 0x7008].into_iter().try_for_each(|guard| ram.patch(guard, 4, 0x9d3c_e700))?;
    ram.patch(THREAD_POINTER, 4, THREAD_POINTER)
}
