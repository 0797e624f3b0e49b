//! Counts of what the compiler did.

macro_rules! statistics {
    ($($(#[$doc:meta])* $name:ident $(by $combine:ident)?,)*) => {
        /// Counts of what the compiler did, for one function or for many: a peak is their highest, the rest their sum.
        ///
        /// The numbers of instructions and slots and the peaks take work of their own, so they stay zero without
        /// [`Compiler::with_statistics`](crate::Compiler::with_statistics).
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub struct Statistics {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Statistics {
            /// Each count with its name.
            pub fn counts(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($name), self.$name)),*].into_iter()
            }
        }

        impl std::ops::AddAssign for Statistics {
            fn add_assign(&mut self, other: Statistics) {
                $(self.$name = statistics!(@combine $($combine)?)(self.$name, other.$name);)*
            }
        }
    };
    (@combine) => { u64::saturating_add };
    (@combine $combine:ident) => { u64::$combine };
}

statistics! {
    /// IR instructions of the input.
    instructions_initial,
    /// IR instructions after legalisation.
    instructions_legal,
    /// Machine instructions after selection, and so after scheduling and spilling, which add none.
    instructions_prepared,
    /// Machine instructions after allocation.
    instructions_regalloc,
    /// Machine instructions after frame layout.
    instructions_frame,
    /// Machine instructions that are emitted.
    instructions_final,
    /// The most words that are live at once after scheduling, without constants and stack arguments.
    peak_words by max,
    /// Likewise for single floats.
    peak_singles by max,
    /// Likewise for double floats and vectors.
    peak_doubles by max,
    /// Stores of a register to a spill slot.
    spills,
    /// Loads of a register from a spill slot or a stack argument.
    reloads,
    /// Constants and addresses made in a register or slot.
    rematerialisations,
    /// Moves between registers.
    copies,
    /// Exchanges of two registers.
    swaps,
    /// Phis that live in a slot.
    memory_phis,
    /// Instructions before which live values had to change registers.
    repairs,
    /// Functions whose spilling the solver has proved optimal.
    ilp_spill_optimal,
    /// Functions in whose spilling the solver reached a limit. The better of its answer and the heuristic's stands.
    ilp_spill_stopped,
    /// Functions whose spilling is too large for the solver. The heuristic's answer stands.
    ilp_spill_too_large,
    /// The heuristic's loads and stores in the solver's objective: thousandths of an instruction for each call.
    ilp_spill_heuristic_cost,
    /// Those of the answer that stands.
    ilp_spill_cost,
    /// Functions whose coalescing the solver has proved optimal.
    ilp_coalesce_optimal,
    /// Functions in whose coalescing the solver reached a limit.
    ilp_coalesce_stopped,
    /// Functions of whose coalescing a part is too large for the solver.
    ilp_coalesce_too_large,
    /// The heuristic's copies in the solver's objective: thousandths of an instruction for each call.
    ilp_coalesce_heuristic_cost,
    /// Those of the answer that stands.
    ilp_coalesce_cost,
    /// Temporaries that the scavenger found for a far frame offset.
    scavenges,
    /// Those among them for which it saved a survivor.
    survivors,
    /// Those survivors that went to the emergency slot.
    emergency_spills,
    /// Branches that needed their long form.
    long_branches,
    /// Bytes of stack frames.
    frame_bytes,
    /// Spill slots, after sharing.
    slots,
    /// The cycles that one call is estimated to wait for operands.
    stall_cycles,
    /// Bytes of code, without constant pools and jump tables.
    code_bytes,
}
