//! Counts of what the compiler did.

macro_rules! statistics {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Counts of what the compiler did, for one function or summed over many.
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
                $(self.$name += other.$name;)*
            }
        }
    };
}

statistics! {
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
}
